package forms

import "testing"

func TestCodeIn(t *testing.T) {
	for mail, want := range map[string]string{
		"Your sign-in code\nYour code is 481516. It is good for 10 minutes.":                                           "481516",
		"481516 is your verification code\nHello Kim":                                                                  "481516",
		"Sign in\nEnter this code to sign in:\n\n  048 151\n\nLarch Paper, 1200 Mill Road, Portland, OR 97201\n© 2027": "048151",
		"Security code\nUse 7K2M9Q as your one-time code. Account 5521904.":                                            "7K2M9Q",
		"Ihr Bestätigungscode\nIhr Code lautet 90210417\nKundennummer: 445566":                                         "90210417",
		"確認コード\n確認コード：123456":                                                                                          "123456",
		"Code\nOn January 2, 2027 at 11:40 someone asked for a code: 7731\nCall 1-800-555-0100 if it was not you":      "7731",
		"Your code\nhttps://vendor.example/v?code=111111\nOr type the code 222222":                                     "222222",
		"Your confirmation code: QX4-7TB\nInvoice LP-1057 is due":                                                      "QX4-7TB",
		"Invoice 105700\nPlease pay $184.00 by 2027-01-15. Postal code: 97201":                                         "",
		"Offers\nYour promo code is SAVE20":                                                                            "",
		"New sign-in\nSomeone signed in from 10.0.0.1 on 02/01/2027":                                                   "",
		"Two codes\nYour code is 111111.\nYour other code is 222222.":                                                  "",
	} {
		if got := CodeIn(mail); got != want {
			t.Errorf("%q: got %q, want %q", mail, got, want)
		}
	}
}
