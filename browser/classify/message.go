package classify

import (
	"slices"
	"strings"

	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
)

var keepsAlive = reading("it only keeps the connection open or chooses what it hears")

// message judges a socket's message that follows no protocol. It goes by every key that may name it,
// so that a harmless name cannot hide another.
func (e *exchange) message(o protocol.Operation) []call {
	v := o.Args
	if v.Kind != protocol.Object {
		return []call{bareWord(o.Name)}
	}
	names := slices.DeleteFunc(slices.Concat(v.Items, v.One("header").Items), func(member *protocol.Value) bool {
		wrapper := shapes.Wrappers[member.Text] && v.Has(member.Text) // {"msg": "method", "method": ...}
		return !shapes.MessageKeys[member.Name()] || member.Kind != protocol.String || wrapper
	})
	if len(names) > maxNames {
		return []call{tooManyNames}
	}
	var calls []call
	for _, member := range names {
		c := e.event(member.Key, member.Text, v)
		weak := oneOf(member.Name(), "name", "t") && len(calls) > 0
		if (!weak || c.sense.Final && !c.sense.Noun) && (member.Name() != "name" || !c.reads) {
			calls = append(calls, c)
		}
	}
	if len(calls) == 0 {
		return []call{e.keyed(v)}
	}
	// A script can add a harmless name to any message, so all of one must be upkeep.
	whole := len(names) == 1 && !slices.ContainsFunc(v.Items, func(member *protocol.Value) bool { return member != names[0] && !shapes.UpkeepKeys[member.Name()] })
	for i, c := range calls {
		if e.Scripted && c.reads && (c.reason != keepsAlive.reason || !whole) {
			calls[i] = call{reason: "a script may have written its name", id: c.id, name: c.name}
		}
	}
	return calls
}

func bareWord(word string) call {
	if shapes.Upkeep[words.Squeeze(word)] && len(word) < 20 && !oneOf(words.Squeeze(word), "join", "leave") {
		return keepsAlive
	}
	c := unreadable("belay cannot understand the message")
	if sense := words.Name(word); sense.Act != words.None && len(words.Split(word)) <= 3 {
		c = naming(word, sense)
		c.untold = true
	}
	return c
}

// keyed judges an object whose one key is its name, such as {"subscribe": "bills"}. A noun or a flag there is data.
func (e *exchange) keyed(v *protocol.Value) call {
	members := slices.DeleteFunc(slices.Clone(v.Items), func(member *protocol.Value) bool { return oneOf(member.Name(), "id", "ts") })
	if len(members) == 1 && (members[0].Kind != protocol.Scalar || oneOf(members[0].Key, "ping", "pong")) {
		c := e.event("", members[0].Key, members[0])
		if c.reads && (c.reason == keepsAlive.reason || !e.Scripted && !words.Name(members[0].Key).Noun) {
			return c
		}
	}
	return unreadable("belay cannot tell what the message asks for")
}

// event judges a message by its name.
func (e *exchange) event(key, name string, content *protocol.Value) call {
	parts := words.Split(name[strings.LastIndexAny(name, ":./")+1:])
	tunes := len(parts) > 1 && shapes.Tunes[parts[0]] && shapes.Feeds[parts[len(parts)-1]]
	// "newsletter.subscribe" is about a newsletter, while "pusher:subscribe" is about the connection.
	keeps := shapes.Upkeep[strings.Join(parts, "")] && (!strings.ContainsAny(name, "./") || words.Name(name).Act == words.None)
	if (keeps || tunes) && !e.typed(key, name) {
		rest := slices.DeleteFunc(slices.Clone(content.Items), func(v *protocol.Value) bool { return v.Text == name })
		c, found := e.buried(&protocol.Value{Items: rest}, false, 0)
		if !found {
			c = keepsAlive
		}
		c.id = words.Squeeze(name)
		return c
	}
	c := e.procedure(key, name, content)
	if last := len(parts) - 1; last > 0 && parts[last] == "request" && c.sense.Act == words.None && !e.typed(key, name) {
		if asked := e.procedure(key, strings.Join(parts[:last], "_"), content); asked.reads { // the reply's name ends in "reply"
			c = asked
		}
	}
	if c.reads && ambiguous(name) && !strings.Contains(name, ".") {
		c = call{reason: quote(name) + " may change something", name: name, id: c.id}
	}
	c.untold = c.untold || shapes.Wrappers[words.Squeeze(name)]
	return c
}
