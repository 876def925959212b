package protocol

import "testing"

const socket = "wss://books.example/live?EIO=4"

var messages = map[string][]string{
	"read": {
		"", "ping", "PONG", "2", "3", "2probe", "5", "40", `40/admin,{"token":"t"}`, `42["subscribe","bills"]`, `421["getBills"]`, "\n",
		`{"type":"ping"}`, `{"op":"subscribe","channel":"bills"}`, `{"event":"pusher:subscribe","data":{}}`, `{"action":"join_room","room":"a"}`,
		`{"type":"auth","token":"t"}`, `{"jsonrpc":"2.0","method":"bills.list"}`, `{"msg":"sub","name":"bills"}`, `{"msg":"method","method":"getBills"}`,
		"{\"protocol\":\"json\",\"version\":1}\x1e", "{\"type\":6}\x1e", "{\"type\":1,\"target\":\"GetBills\",\"arguments\":[]}\x1e",
		`{"command":"subscribe","identifier":"{\"channel\":\"Bills\"}"}`, `["1","1","room:a","phx_join",{}]`, `[null,"2","phoenix","heartbeat",{}]`,
		`{"header":{"msg_type":"kernel_info_request"}}`, `{"type":"connection_init"}`, `{"type":"subscribe","id":"1","payload":{"query":"subscription{paid}"}}`, `{"type":"complete","id":"1"}`,
		"CONNECT\naccept-version:1.2\n\n\x00", "SUBSCRIBE\nid:1\ndestination:/topic/a\n\n\x00", `["{\"msg\":\"ping\"}"]`, "\xc0\x00",
		`{"auth":"t"}`, `{"subscribe":"status/#"}`, `{"connect":{},"id":1}` + "\n" + `{"subscribe":{"channel":"a"},"id":2}`,
	},
	"final": {
		"archive", `42["deleteBill",7]`, `{"type":"ping","action":"delete"}`, `{"type":"subscribePlan"}`, `{"type":"newsletter.subscribe"}`,
		"{\"type\":6}\x1e{\"type\":1,\"target\":\"SendMessage\",\"arguments\":[]}\x1e", `{"command":"message","identifier":"a","data":"{\"action\":\"destroy\"}"}`,
		`["1","2","lv:a","event",{"event":"save"}]`, `{"type":"subscribe","id":"1","payload":{"query":"mutation{payBill(id:1)}"}}`,
		"SEND\ndestination:/app/pay\n\n{}\x00", `["{\"msg\":\"method\",\"method\":\"bills.remove\"}"]`, `[{"type":"ping"},{"type":"delete"}]`,
		`{"type":"ping","type":"delete"}`,
	},
	"markable": {`{"type":"cursor","x":1}`, `42["typing"]`, `{"header":{"msg_type":"execute_request"}}`, `{"type":"read","id":7}`},
	"asks":     {"hello there", `{"text":"hi"}`, `{"type":"message","text":"hi"}`, "\xff\x01\x02", `{"name":"search"}`, "7", `{"subscribe":true}`, `{"list":["milk"]}`, `{"subscribe":"a","pay":7}`},
}

func TestMessages(t *testing.T) {
	for want, list := range messages {
		for _, message := range list {
			if f := JudgeMessage(socket, false, []byte(message), Context{}); verdict(f) != want {
				t.Errorf("%q: %s (%s), want %s", message, verdict(f), f.Reason, want)
			}
		}
	}
}

func TestHandshakeIsFreeUnlessItsAddressNamesAChange(t *testing.T) {
	for address, want := range map[string]Class{"/live?_csrf_token=abc": Read, "/bills/7/delete": Change, "/live?action=pay&id=7": Change} {
		if f := JudgeMessage("wss://books.example"+address, false, nil, Context{}); f.Class != want {
			t.Errorf("%s: %+v", address, f)
		}
	}
}

func FuzzJudgeMessage(f *testing.F) {
	for _, list := range messages {
		for _, message := range list {
			f.Add([]byte(message), false)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, binary bool) {
		if found := JudgeMessage(socket, binary, data, Context{}); found.Reason == "" || found.Final && found.Operations != nil {
			t.Errorf("%+v", found)
		}
	})
}
