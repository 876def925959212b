package credentials

import (
	"encoding/base32"
	"strings"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"
)

// generator makes one-time codes.
type generator struct {
	Key       string        `json:"key"` // base32
	Digits    otp.Digits    `json:"digits"`
	Period    uint          `json:"period"`
	Algorithm otp.Algorithm `json:"algorithm"`
}

// parseTOTP reads an otpauth: link, or a key as sites show it: in any case, with spaces or dashes.
func parseTOTP(text string) (*generator, error) {
	const shortestKey = 10 // characters; sites use 16 or more
	g := &generator{Key: text, Digits: otp.DigitsSix, Period: 30}
	if strings.Contains(text, ":") {
		link, err := otp.NewKeyFromURL(text)
		if err != nil || !strings.HasPrefix(link.URL(), "otpauth:") || !strings.EqualFold(link.Type(), "totp") || link.Encoder() != otp.EncoderDefault {
			return nil, Invalid("the one-time-code link is not a time-based one: it must start with otpauth://totp/")
		}
		if link.Digits() < 6 || link.Digits() > 9 || link.Period() < 1 || link.Period() > 300 {
			return nil, Invalid("the one-time-code link must have 6 to 9 digits and a period of 1 to 300 seconds")
		}
		g = &generator{Key: link.Secret(), Digits: link.Digits(), Period: uint(link.Period()), Algorithm: link.Algorithm()}
	}
	g.Key = strings.ToUpper(strings.Join(strings.Fields(strings.NewReplacer("-", "", "=", "").Replace(g.Key)), ""))
	_, undecodable := base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString(g.Key)
	if _, err := g.code(time.Now()); err != nil || undecodable != nil || len(g.Key) < shortestKey {
		return nil, Invalid("the one-time-code key is not valid: give the set-up key (letters and the digits 2 to 7) or the otpauth: link, not a code")
	}
	return g, nil
}

func (g *generator) code(at time.Time) (string, error) {
	return totp.GenerateCodeCustom(g.Key, at, totp.ValidateOpts{Period: g.Period, Digits: g.Digits, Algorithm: g.Algorithm})
}

// Code returns the one-time code for a moment, and when the next one begins.
func (s SignIn) Code(at time.Time) (code Secret, until time.Time, err error) {
	if s.generator == nil {
		return Secret{}, at, Invalid("the sign-in \"" + s.Name + "\" has no one-time-code key")
	}
	g := s.generator()
	text, err := g.code(at)
	period := int64(g.Period) //nolint:gosec // at most 300
	return NewSecret(text), time.Unix((at.Unix()/period+1)*period, 0), err
}

// UsedThisPeriod reports whether the present one-time code may have been used already.
func (s SignIn) UsedThisPeriod() bool {
	_, lastUntil, err := s.Code(s.LastUsed())
	return err == nil && !s.LastUsed().IsZero() && time.Now().Before(lastUntil)
}
