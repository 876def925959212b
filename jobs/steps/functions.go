package steps

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/shopspring/decimal"

	"belay/internal/lazy"
	"belay/internal/money"
	"belay/internal/plain"
)

// textFunctions take values out of text. None guesses: a wrong value could be paid.
type textFunctions struct{}

func (textFunctions) ProgramOptions() []cel.ProgramOption { return nil }

func (textFunctions) CompileOptions() []cel.EnvOption {
	one, two := []*cel.Type{cel.StringType}, []*cel.Type{cel.StringType, cel.StringType}
	return []cel.EnvOption{
		cel.Function("find", cel.MemberOverload("text_find", two, cel.StringType, onTexts(find))),
		cel.Function("findAll", cel.MemberOverload("text_find_all", two, cel.ListType(cel.StringType), onTexts(findAll))),
		cel.Function("amount",
			cel.Overload("amount_of", one, cel.StringType, onTexts(amount)), cel.Overload("amount_with_mark", two, cel.StringType, onTexts(amount))),
		cel.Function("date",
			cel.Overload("date_of", one, cel.StringType, onTexts(date)), cel.Overload("date_in_order", two, cel.StringType, onTexts(date))),
	}
}

// onTexts binds a function of one or two texts. The second is empty if it is left out.
func onTexts[T any](f func(first, second string) (T, error)) cel.OverloadOpt {
	return cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		var texts [2]string
		for i, arg := range args {
			texts[i], _ = arg.Value().(string)
		}
		result, err := f(texts[0], texts[1])
		if err != nil {
			return types.WrapErr(err)
		}
		return types.DefaultTypeAdapter.NativeToValue(result)
	})
}

// findAll gives each match, or its first group if the pattern has one.
func findAll(text, pattern string) ([]string, error) {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	found := []string{}
	for _, match := range compiled.FindAllStringSubmatch(text, -1) {
		found = append(found, strings.TrimSpace(match[min(1, len(match)-1)]))
	}
	return found, nil
}

func find(text, pattern string) (string, error) {
	found, err := findAll(text, pattern)
	switch found = slices.Compact(found); {
	case err != nil:
		return "", err
	case len(found) == 0:
		return "", fmt.Errorf("nothing matches in %q", plain.Clip(text, 300))
	case len(found) > 1:
		return "", fmt.Errorf("it matches both %q and %q: narrow the pattern, or choose with findAll(…)[0]", plain.Clip(found[0], 60), plain.Clip(found[1], 60))
	}
	return found[0], nil
}

// amount gives a sum as exact text, such as 1240.50. decimalMark settles one like 1,240.
func amount(text, decimalMark string) (string, error) {
	if decimalMark != "" && decimalMark != "." && decimalMark != "," {
		return "", fmt.Errorf("the decimal mark is '.' or ',', not %q", decimalMark)
	}
	sum, err := money.Parse(text)
	if errors.Is(err, money.ErrAmbiguous) { // so it has one mark, with three digits after it
		if decimalMark == "" {
			return "", fmt.Errorf("%q can be read in two ways: name the decimal mark, as in amount(text, '.')", text)
		}
		sum, err = money.Parse(threeDigits().ReplaceAllStringFunc(text, func(part string) string {
			if part[:1] == decimalMark {
				return part + "0"
			}
			return part[1:]
		}))
		sum.Value = decimal.RequireFromString(sum.Value.String()) // without the added zero
	}
	return money.Sum{Value: sum.Value}.String(), err
}

var threeDigits = lazy.Regexp(`[.,]\d{3}`)
