package chromium

import (
	"crypto/md5"  //nolint:gosec // NSS finds a certificate by these hashes
	"crypto/sha1" //nolint:gosec // as above
	"crypto/x509"
	"database/sql"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// nssColumns are the PKCS #11 attributes that every version of NSS expects, by their numbers in hexadecimal.
const nssColumns = `a0, a1, a2, a3, a10, a11, a12, a80, a81, a82, a83, a84, a85, a86, a87, a88, a89, a8a, a8b, a90,
	a100, a101, a102, a103, a104, a105, a106, a107, a108, a109, a10a, a10b, a10c, a110, a111, a120, a121, a122, a123, a124,
	a125, a126, a127, a128, a129, a130, a131, a132, a133, a134, a160, a161, a162, a163, a164, a165, a166, a170, a180, a181,
	a200, a201, a202, a210, a300, a301, a302, a400, a401, a402, a403, a404, a405, a406, a480, a481, a482, a500, a501, a502,
	a503, a40000211, a40000212, a80000001, ace534351, ace534352, ace534353, ace534354, ace534355, ace534356, ace534357,
	ace534358, ace534364, ace534365, ace534366, ace534367, ace534368, ace534369, ace534373, ace534374, ace536351, ace536352,
	ace536353, ace536354, ace536355, ace536356, ace536357, ace536358, ace536359, ace53635a, ace53635b, ace53635c, ace53635d,
	ace53635e, ace53635f, ace536360, ace5363b4, ace5363b5, ad5a0db00`

// trustAuthorities writes the NSS database in which Chromium on Linux looks for a user's authorities.
// It is what certutil would write, which few machines have. Every check of a certificate stays on.
func trustAuthorities(home string, authorities []*x509.Certificate) (err error) {
	dir := filepath.Join(home, ".pki", "nssdb")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "cert9.db")+"?_pragma=synchronous(off)&_pragma=journal_mode(off)")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if _, err := db.Exec("CREATE TABLE nssPublic (id PRIMARY KEY UNIQUE ON CONFLICT ABORT, " + nssColumns + ")"); err != nil {
		return err
	}
	for i, authority := range authorities {
		for _, object := range nssObjects(i, authority) {
			columns, values := slices.Collect(maps.Keys(object)), []any{}
			for _, column := range columns {
				values = append(values, object[column])
			}
			insert := "INSERT INTO nssPublic (" + strings.Join(columns, ", ") + ") VALUES (?" + strings.Repeat(", ?", len(columns)-1) + ")"
			if _, err := db.Exec(insert, values...); err != nil {
				return err
			}
		}
	}
	return nil
}

// nssObjects returns the rows of a certificate and of its trust for servers.
func nssObjects(n int, c *x509.Certificate) []map[string]any {
	const (
		certificateClass, trustClass, x509Type = 1, 0xce534353, 0
		trustedPeer, trustedAuthority, unknown = 0xce534351, 0xce534352, 0xce534353
	)
	number := func(value uint32) []byte { return binary.BigEndian.AppendUint32(nil, value) }
	serial, _ := asn1.Marshal(c.SerialNumber) // any integer can be
	bySHA1, byMD5, trust := sha1.Sum(c.Raw), md5.Sum(c.Raw), number(trustedPeer)
	if c.IsCA || c.Version < 3 {
		trust = number(trustedAuthority)
	}
	certificate := map[string]any{"id": 2*n + 1, "a0": number(certificateClass), "a11": c.Raw, "a80": number(x509Type), "a101": c.RawSubject, "a102": bySHA1[:]}
	trusted := map[string]any{
		"id": 2*n + 2, "a0": number(trustClass), "ace5363b4": bySHA1[:], "ace5363b5": byMD5[:],
		"ace536358": trust, "ace536359": number(unknown), "ace53635a": number(unknown), "ace53635b": number(unknown), // servers, clients, code, mail
		"ace536360": []byte{0}, // no step-up
	}
	both := map[string]any{
		"a1": []byte{1}, "a2": []byte{0}, "a170": []byte{1}, // stored, public, changeable
		"a3": []byte("belay " + strconv.Itoa(n)), "a81": c.RawIssuer, "a82": serial,
	}
	maps.Copy(certificate, both)
	maps.Copy(trusted, both)
	return []map[string]any{certificate, trusted}
}
