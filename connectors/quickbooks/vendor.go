package quickbooks

import (
	"context"
	"errors"
	"fmt"
	"net/mail"
	"strings"
)

const maxDisplayName = 500

type vendorArgs struct {
	Name     string `json:"name"`
	Email    string `json:"email,omitempty"`
	Currency string `json:"currency,omitempty" jsonschema:"Such as EUR, if not the company's own."`
}

func (b *books) createVendor(ctx context.Context, p *plan, args vendorArgs) error {
	name := strings.TrimSpace(args.Name)
	if name == "" || strings.ContainsAny(name, ":\t\r\n") {
		return errors.New("a vendor needs a name with no colon, tab or line break")
	}
	code, err := p.Company.currency(args.Currency)
	if err = errors.Join(err, checkText("name", name, maxDisplayName)); err != nil {
		return err
	}
	body := object{"DisplayName": name}
	if p.Company.Multicurrency {
		body["CurrencyRef"] = ref{Value: code}
	}
	if args.Email != "" {
		if address, err := mail.ParseAddress(args.Email); err != nil || address.Address != args.Email {
			return errors.New("email must be one plain address, such as billing@vendor.example")
		}
		body["PrimaryEmailAddr"] = object{"Address": args.Email}
	}
	p.Requests = []request{{Operation: creating, Entity: "Vendor", Body: body, total: money{currency: code}}}
	p.show("Name", name, "name")
	p.show("Email", args.Email, "email")
	p.show("Currency", code, "")
	p.view.Title, p.view.Approve = fmt.Sprintf("Create the vendor “%s”", name), "Create vendor"
	p.view.Detail = "A vendor cannot be deleted later, only made inactive."
	return b.checkNameIsNew(ctx, p, name)
}

// checkNameIsNew also lets a vendor of that name prove that a lost request went through.
func (b *books) checkNameIsNew(ctx context.Context, p *plan, name string) error {
	others, err := b.vendorsLike(ctx, p.Company.Realm, name)
	core := nameCore(name)
	for _, other := range others {
		otherCore := nameCore(other.DisplayName)
		switch {
		case sameName(other.DisplayName, name) && other.active():
			return fmt.Errorf("the vendor %q already exists, with id %s: use it", other.DisplayName, other.ID)
		case sameName(other.DisplayName, name):
			return fmt.Errorf("the vendor %q already exists and is inactive: a person can make it active in QuickBooks", other.DisplayName)
		case core != "" && otherCore != "" && (strings.HasPrefix(core, otherCore) || strings.HasPrefix(otherCore, core)) && len(p.Warnings) < mostWarnings:
			p.warn("Likely duplicate: %s is already in the books.", p.Company.summary("Vendor", other))
		}
	}
	return err
}
