package policy

import (
	"cmp"
	"slices"
	"strings"
)

// wordings say what a change means, by its pattern. A key may end in =value, or in - for a value that
// is taken out. A change that has none is told by its keys.
var wordings = map[string]string{
	"sites/*":                    "Agents may open {name}.",
	"sites/*/assets":             "{name} may load images, scripts and downloads from {new}.",
	"sites/*/reads":              "On {name}, the request {new} counts as a read and needs no card.",
	"sites/*/safe":               "On {name}, the control “{new}” needs no card.",
	"sites/*/typing=free":        "Agents may type on {name} without a card.",
	"sites/*/private":            "{name} may lead to an address inside your network.",
	"sites/*/client_certificate": "{name} is shown the certificate in {new}.",

	"rooms/*":           "There is a new room, {name}.",
	"policy":            "Runs follow the policy {new}{instead}.",
	"policy=autonomous": "Runs follow the policy autonomous{instead}, so most changes at connections need no card.",
	"unattended=allow":  "When nobody is there, most changes at connections run without a card.",
	"keep_cookies":      "Runs keep their cookies, so they stay signed in from one to the next.",
	"connections":       "Runs may use the connection {new}.",
	"programs/hosts":    "Programs under belay run may connect to {new}.",
	"programs/read":     "Programs under belay run may read {new}.",
	"programs/write":    "Programs under belay run may write to {new}.",

	"connections/*":                  "Agents may use a new connection, {name}.",
	"connections/*/auto_approve":     "At {name}, {new} needs no card outside rooms.",
	"connections/*/auto_approve=all": "At {name}, no change needs a card outside rooms, unless it always asks.",
	"connections/*/off-":             "At {name}, {old} is no longer switched off.",
	"connections/*/simulate-":        "Changes at {name} are made for real, and no longer simulated.",
	"browser/off-":                   "The browser's tool {old} is no longer switched off.",
	"browser/simulate-":              "Changes in the browser are made for real, and no longer simulated.",

	"policies/*/base":    "The policy {name} starts from {new}{instead}.",
	"policies/*/allow":   "Under the policy {name}, {new} needs no card.",
	"policies/*/ask-":    "Under the policy {name}, {old} no longer asks every time.",
	"policies/*/refuse-": "Under the policy {name}, {old} is no longer refused.",
	"rules-":             "The rule “{old}” no longer holds as it was written.",

	"jobs/*":                  "There is a new job, {name}.",
	"jobs/*/schedule":         "The job {name} starts by itself, on the schedule {new}{instead}.",
	"jobs/*/room":             "The job {name} runs in the room {new}{instead}.",
	"jobs/*/steps":            newSteps,
	"jobs/*/steps-":           newSteps,
	"jobs/*/steps=permit":     "The job {name} has a new or changed step with a permit, whose change needs no card.",
	"jobs/*/prompt":           "The job {name} gives its model a new task.",
	"jobs/*/command":          newCommand,
	"jobs/*/command-":         newCommand,
	"jobs/*/unattended=allow": "The job {name} makes most changes at connections without a card.",
	"jobs/*/network":          "The command of the job {name} may reach other machines, unguarded.",
	"jobs/*/ports":            "The command of the job {name} may reach port {new} of this machine.",
	"jobs/*/read":             "The command of the job {name} may read {new}.",
	"jobs/*/secrets":          "The command of the job {name} is given the secret {new}.",
	"models/*":                "Jobs may use a new model, {name}.",
	"models/*/url":            "What a job shows the model {name} is sent to {new}{instead}.",
	"notify/*":                "Notifications go to a new receiver, {name}.",
	"notify/*/url":            "Notifications for {name} are sent to {new}{instead}.",

	"workspace":            "Agents may read, write and upload the files in {new}{instead}.",
	"listen":               "The inbox listens at {new}{instead}.",
	"inbox/url":            "Links to cards lead to {new}{instead}.",
	"proxy":                "Connections go out through the proxy {new}{instead}.",
	"ca_file":              "belay trusts the certificate authorities in {new}{instead}.",
	"approvals/expire":     "A card can be approved for {new}{instead}.",
	"approvals/keep":       "A skipped change can be approved for {new}{instead}.",
	"records/audit_values": "The audit log keeps the values of actions.",
}

const (
	newSteps   = "The job {name} has new or changed steps."
	newCommand = "The job {name} runs a new command on this machine."
)

// wording is empty for a change that has no sentence of its own.
func (c change) wording() string {
	if _, reordered := c.next.([]any); reordered && !strings.HasPrefix(c.pattern, "jobs/") || c.next == "none" {
		return ""
	}
	if c.next == nil {
		return wordings[c.pattern+"-"]
	}
	value := inWords(c.next)
	if hasPermit(c.next) {
		value = "permit"
	}
	return cmp.Or(wordings[c.pattern+"="+value], wordings[c.pattern])
}

func hasPermit(value any) bool {
	step, _ := value.(map[string]any)
	inner, _ := step["steps"].([]any)
	return step["permit"] != nil || slices.ContainsFunc(inner, hasPermit)
}

func (c change) sentence() string {
	wording, instead := c.wording(), ""
	if c.old != nil {
		instead = " in place of " + inWords(c.old)
	}
	switch {
	case wording != "":
	case c.old == nil:
		wording = "The setting {keys} now has {new}."
	case c.next == nil:
		wording = "The setting {keys} no longer has {old}."
	default:
		wording = "The setting {keys} changes from {old} to {new}."
	}
	keys := slices.Clone(c.keys)
	if strings.HasPrefix(c.pattern, "connections/*/settings/") { // the file has no such level
		keys = slices.Delete(keys, 2, 3)
	}
	return strings.NewReplacer("{name}", c.name, "{old}", inWords(c.old), "{new}", inWords(c.next), "{instead}", instead, "{keys}", strings.Join(keys, " › ")).Replace(wording)
}

// label says where a change holds.
func (c change) label(hasRooms bool) string {
	switch first := c.keys[0]; {
	case c.room != "":
		return "Room " + c.room
	case c.pattern == "rooms/*":
		return "Room " + c.name
	case !slices.Contains([]string{"sites", "policy", "unattended", "keep_cookies", "programs"}, first):
		return strings.ToUpper(first[:1]) + strings.ReplaceAll(first[1:], "_", " ")
	case hasRooms:
		return "No room"
	}
	return "Every run"
}

// inWords names an entry that has several keys by the one that people know it by.
func inWords(plain any) string {
	switch value := plain.(type) {
	case []any:
		words := make([]string, len(value))
		for i, item := range value {
			words[i] = inWords(item)
		}
		return strings.Join(words, ", ")
	case map[string]any:
		name := cmp.Or(inWords(value["name"]), inWords(value["host"]), "an entry")
		if value["private"] != nil {
			name += ", even inside your network"
		}
		return name
	}
	text, _ := plain.(string)
	return text
}
