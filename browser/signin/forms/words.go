package forms

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// A vocabulary matches folded text. Its phrases are regular expressions, separated by "|" or line
// breaks. One in a script that puts spaces between words must start a word, and "\b" ends one.
type vocabulary func() *regexp.Regexp

func phrases(spaced, unspaced string) vocabulary {
	return sync.OnceValue(func() *regexp.Regexp {
		lines := strings.Split(strings.TrimSpace(spaced), "\n")
		for i, line := range lines {
			lines[i] = strings.ReplaceAll(strings.TrimSpace(line), `\b`, "(?: |$)")
		}
		pattern := "(?:^| )(?:" + strings.Join(lines, "|") + ")"
		if unspaced != "" {
			pattern += "|" + unspaced
		}
		return regexp.MustCompile(pattern)
	})
}

func (v vocabulary) in(texts ...string) bool { return v().MatchString(fold(strings.Join(texts, " "))) }

// is reports whether a label is one phrase and no more, but for the rest of the phrase's last word.
func (v vocabulary) is(label string) bool {
	label = fold(label)
	found := v().FindStringIndex(label)
	return found != nil && found[0] == 0 && !strings.Contains(label[found[1]-1:], " ")
}

// fold gives lower-case words with one space between them, and splits camelCase.
func fold(text string) string {
	var out strings.Builder
	var last rune
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(last) || !unicode.In(r, unicode.L, unicode.N, unicode.M) {
			out.WriteByte(' ')
		}
		if unicode.In(r, unicode.L, unicode.N, unicode.M) {
			out.WriteRune(unicode.ToLower(r))
		}
		last = r
	}
	return strings.Join(strings.Fields(out.String()), " ")
}

var (
	signingIn = phrases(`
		sign ?[io]n\b|signin|log ?(me )?[io]n\b|login|logon|authenticat|authn
		anmeld|einlog|connexion|(se|me) connecter|s identifier|iniciar? sesi|inicio de sesi|acceder|ingresar|entrar\b
		iniciar sess|accedi\b|accesso\b|inloggen|aanmelden|logga in|logg inn|log ind|kirjaudu|zaloguj|logowanie
		přihlás|bejelentkez|belépés|giriş|oturum aç|войти|вход\b|увійти|вхід\b|masuk\b|đăng nhập|تسجيل الدخول|התחבר`,
		"ログイン|サインイン|登录|登入|登錄|로그인|เข้าสู่ระบบ")

	// signInPlace is what the address or name of a sign-in says besides.
	signInPlace = phrases(`sessions?\b|o?auth2?\b|sso\b|saml|openid|oidc|idp\b|j security check|credentials?\b|token\b`, "")

	signingOut = phrases(`
		(sign|log) ?(out|off)|abmelden|ausloggen|(se )?déconne|cerrar sesi|sair\b|esci\b|uitloggen|afmelden|logga ut|wyloguj
		odhlás|çıkış|выйти|выход\b|вийти`, "ログアウト|退出登录|登出|로그아웃")

	// goingOn names a button that says nothing of what its form is for.
	goingOn = phrases(`
		(next|continue|submit|ok|go|enter|verify|validate|confirm|proceed|unlock|done)$
		(verify|submit|confirm|check|validate) (code|otp|token|identity)$|verify (and )?(continue|proceed)$|continue with (e ?mail|username|password)$
		(weiter|bestätigen|absenden|suivant|continuer|valider|vérifier|siguiente|continuar|verificar|enviar|avanti|continua|verifica)$
		(próximo|avançar|seguinte|volgende|doorgaan|nästa|fortsätt|dalej|další|ileri|devam|далее|продолжить|подтвердить|далі)$`,
		"^(次へ|続行|確認|下一步|继续|验证|다음|계속|확인)$")

	nextStep = phrases(`(next|weiter|suivant|siguiente|avanti|próximo|volgende|nästa|dalej|далее)$`, "^(次へ|下一步|다음)$")
	entering = phrases(`(unlock|enter|entsperren|déverrouiller|desbloquear|sblocca)$`, "")
	sending  = phrases(`(send|senden|envoyer|invia|verzenden|wyślij|отправить)$`, "^(送信|提交)$")

	// otherWay names a button beside the one that sends the form.
	otherWay = phrases(`
		with\b|using\b|via\b|as\b|instead|another|passkey|security key|sso\b|link\b|help|trouble|can ?t\b|cannot|forgot
		mit\b|avec\b|con\b|com\b|met\b|через\b`, "")

	// otherErrand is what a form that resembles a sign-in may really be for.
	otherErrand = phrases(`
		sign ?up|get started|regist|enrol|join\b|create|new (account|password|user)|forgot|lost ?pass|reset|recover|change|update|edit\b|save\b|add\b
		set ?up|enable|disable|invit|(un)?subscri|newsletter|delet|remove|close\b|deactivat|cancel|pay\b|payment|transfer|withdraw|purchase|buy\b
		vergessen|ändern|speichern|löschen|erstellen|(s )?inscri|créer|oubli|modifier|supprim|crear\b|olvid|cambiar|guardar|eliminar
		cadastr|criar\b|esquec|alterar|excluir|dimentica|salva|elimina|vergeten|wijzig|verwijder|zarejestr|usuń|(за)?регистр|удал|измен`,
		"新規|会員登録|変更|削除|注册|註冊|修改|删除|가입|변경|삭제")

	accountName = phrases(`
		user|u\b|uid\b|uname|login|logon|e ?mail|mail\b|account|identif|member|customer|client|employee|phone|mobile|\w+ id\b
		(id|name|nickname|handle)$|konto|kunden|benutzer|nutzer|kennung|utilisateur|courriel|usuario|correo|usuário|utente|gebruiker|användar|użytkownik|uživatel|kullanıcı|логин|пользовател|почт`,
		"ユーザー|メール|用户|账号|帳號|邮箱|아이디|이메일")

	// userName is the part of accountName that no mailing list asks for.
	userName = phrases(`user ?(name|id)|login|logon|identifi|benutzer|kennung|utilisateur|usuario|usuário|utente|gebruiker|логин`, "ユーザー|用户名|아이디")

	passwordName = phrases(`(pass ?word|passwort|mot de passe|contraseña|senha|wachtwoord|hasło|пароль)$`, "^(パスワード|密码|비밀번호)$")

	// dealing names a field of a payment, a message or a change.
	dealing = phrases(`new\b|amount|sum\b|total\b|price|quantity|recipient|payee|beneficiary|to$|iban|betrag|empfänger|montant|destinata|importe|monto|valor\b`, "金額|金额|收款")

	// payment is the part of dealing that no sign-in has a field for.
	payment = phrases(`amount|sum\b|recipient|payee|beneficiary|iban|betrag|empfänger|montant|importe|monto`, "金額|金额|收款")

	loss = phrases(`delet|erase|permanently|irreversibl|cannot be undone|will be charged`, "")

	newPassword = phrases(`new ?pass|confirm|repeat|again|retype|neues|nouveau|nuev[ao]|nov[ao]\b|nuova|nieuw|новый`, "新しい|新密码|새 비밀번호")

	oneTimeCode = phrases(`
		t?otp|2 ?fa|mfa|tfa\b|one ?time|(two|2|second|multi) ?(factor|step)|authenticator|passcode|\d digit
		(verification|authentication|auth|login|sign in) code|bestätigungscode|einmal|zwei faktor|code de vérification|usage unique
		código de verifica|codice di verifica|verificatiecode|код подтверждения|одноразов`, "確認コード|認証コード|ワンタイム|动态码|两步验证|인증 코드")

	anyCode = phrases(`code|token|pin\b|código|codice|kod|код`, "コード|验证码|코드")

	// onlyCode is the whole name of a field for a code that is not said to be of another kind, such as a gift code.
	onlyCode = phrases(`(enter )?((the|your) )?((security|access|confirmation) )?(code|token|pin|código|codice|kod|код)( (code|token|pin))*$`, "^(コード|验证码|코드)$")

	// otherCode is a code that signs nobody in.
	otherCode = phrases(`(zip|post(al)?|promo(tion(al)?)?|discount|coupon|gift|voucher|area|sort|tax|error|tracking|product|customer) ?code`, "")

	// sentCode is said of a code that only a person can fetch.
	sentCode = phrases(`sent\b|texted|e?mailed|sms\b|text message|gesendet|envoyé|enviad|inviato|отправ`, "送信しました|已发送")

	// secondFactor is said by a page that wants more than a field can give.
	secondFactor = phrases(`(two|2|second|multi) ?(factor|step)|2 ?fa\b|authenticator|security key|check your (phone|e ?mail|device)|approve the (sign|log|request)`, "")

	authenticatorApp = phrases(`authenticator|totp|app\b`, "")

	greeting = phrases(`welcome|(signed|logged) in\b|success|willkommen|bienven|bem vindo|welkom`, "")

	captcha = phrases(`(re|h)? ?captcha|turnstile|not a robot|you are human`, "")

	wrongSecret = phrases(`
		(incorrect|invalid|wrong|bad|unknown) (\pL+ ){0,4}(password|credentials|login|username)
		(password|credentials|details) (\pL+ ){0,4}(incorrect|invalid|wrong|not (valid|correct|right|match|recogni[sz]ed))
		(incorrect|invalid|wrong|expired) ((one time|verification|authentication|security) )?code\b|(that|the|this|your) code (is|was|has) (incorrect|invalid|wrong|expired|not valid)
		(couldn t|could not|unable to) (sign|log) (you )?in\b
		(login|log in|sign in|authentication) (has )?(failed|incorrect|unsuccessful)|enter (a|the) correct (\pL+ ){0,3}password
		(falsches|ungültiges) passwort|passwort (\pL+ ){0,2}(falsch|ungültig)|mot de passe (\pL+ ){0,2}(incorrect|invalide)
		contraseña (\pL+ ){0,2}incorrect|senha (\pL+ ){0,2}(incorret|inválid)|password (\pL+ ){0,2}errat|неверный (\pL+ ){0,3}пароль`,
		"パスワードが(正しく|違|間違)|密码(错误|不正确)")

	// turnedAway is a refusal only on a page that says little else.
	turnedAway = phrases(`
		access denied|not (authori[sz]ed|recogni[sz]ed)|unauthori[sz]ed|too many (\pL+ ){0,2}attempts
		account (\pL+ ){0,3}(locked|disabled|suspended|blocked)|zugriff verweigert|gesperrt|accès refusé|acceso denegado|bloquead
		^(error )?(invalid|incorrect|wrong|denied|forbidden|failed|refused|rejected)\b`, "")

	// tryAgain is one too, unless that page greets someone.
	tryAgain = phrases(`try again`, "")
)

// What requests call themselves.
var (
	session = phrases(`sessions?\b|o?auth2?\b|sso\b|token\b|jwt\b|j security check`, "")
	// These two are the whole summary of a call that counts as final for its form alone, as each GraphQL mutation does.
	signInCall  = phrases(`(ask the site to run |create )?((user|customer|access|auth|api|with|email|password) )*(sign ?in|log ?in|authenticate|auth|sessions?|token( auth)?)( (user|customer|with|by|email|password))*$`, "")
	renewalCall = phrases(`(ask the site to run )?((refresh|renew) ((access|auth) )?(token|session)|token refresh)$`, "")
	// renewalField is the whole name of a field of OAuth's token request.
	renewalField = phrases(`(grant type|((refresh|access|id) )?token|code( verifier)?|client (id|secret|info)|redirect uri|scope|audience|resource)$`, "")
	// deviceCall has a site remember the browser that has just signed in.
	deviceCall = phrases(`(renew|refresh|remember) (\pL+ ){0,3}device$`, "")
	// makingCall is the summary of a call that makes a session, whatever its service is called.
	makingCall = phrases(`(create|submit|post|confirm) (\pL+ ){0,4}(session|credentials|login)$`, "")
	// preparing is what a page fetches in order to send a password.
	preparing = phrases(`pre ?(login|auth)|[cx]srf|nonce|salt\b`, "")
	renewing  = phrases(`refresh|renew`, "")
	firstStep = phrases(`identif|look ?up|check|start|discover|realm|challenge|user(name)?$|email$|step`, "")
)
