package fake

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
	"time"
)

const maxRequestID = 50

var entities = []string{
	"Account", "Attachable", "Bill", "BillPayment", "CompanyInfo", "Customer", "Employee", "Invoice", "Preferences", "Purchase",
	"TaxCode", "TaxRate", "Vendor",
}

// entityNamed gives the spelling that replies use, or "".
func entityNamed(name string) string {
	for _, entity := range entities {
		if strings.EqualFold(entity, name) {
			return entity
		}
	}
	return ""
}

// fault is a refusal by the books.
type fault struct{ code, detail string }

func refuse(code, format string, args ...any) *fault {
	return &fault{code, fmt.Sprintf(format, args...)}
}

func (s *Server) respond(key string, value any, refused *fault, shape Shape) *reply {
	switch {
	case refused == nil:
		return &reply{status: http.StatusOK, body: encode(Record{key: value, "time": s.now().Format(time.RFC3339)})}
	case s.switches.FaultsUnder200 || shape == InUpload:
		return &reply{status: http.StatusOK, body: faultBody(shape, refused.code, refused.detail)}
	}
	return &reply{status: http.StatusBadRequest, body: faultBody(Plain, refused.code, refused.detail)}
}

// admit returns nil for a request that may reach the books.
func (s *Server) admit(r *http.Request) *reply {
	bearer, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case !s.grants.access[bearer].expires.After(s.now()):
		return &reply{status: http.StatusUnauthorized, body: faultBody(LowerCase, "3200", "message=AuthenticationFailed; errorCode=003200; statusCode=401")}
	case r.PathValue("realm") != Realm:
		return &reply{status: http.StatusUnauthorized, body: faultBody(XML, "100", "General Authentication Error")}
	case r.Header.Get("Accept") != "application/json" || r.URL.Query().Get("minorversion") != "75":
		return &reply{status: http.StatusNotAcceptable}
	}
	return nil
}

func (s *Server) read(r *http.Request, _ []byte) *reply {
	if refused := s.admit(r); refused != nil {
		return refused
	}
	if r.PathValue("entity") == "query" {
		rows, refused := s.books.query(r.URL.Query().Get("query"))
		return s.respond("QueryResponse", rows, refused, InQuery)
	}
	if r.PathValue("entity") == "exchangerate" {
		rate, refused := s.books.get("ExchangeRate", r.URL.Query().Get("sourcecurrencycode"))
		return s.respond("ExchangeRate", rate, refused, Plain)
	}
	entity, id := entityNamed(r.PathValue("entity")), r.PathValue("id")
	if entity == "CompanyInfo" || entity == "Preferences" {
		id = "1"
	}
	record, refused := s.books.get(entity, id)
	return s.respond(entity, record, refused, Plain)
}

func (s *Server) write(r *http.Request, body []byte) *reply {
	if refused := s.admit(r); refused != nil {
		return refused
	}
	id, uploading := r.URL.Query().Get("requestid"), r.PathValue("entity") == "upload"
	if len(id) > maxRequestID {
		return s.respond("", nil, refuse("6000", "The request id is longer than %d characters", maxRequestID), Plain)
	}
	counts := id != "" && (!uploading || s.switches.UploadsOnce)
	if first := s.replies[id]; counts && first != nil {
		if first.settled != nil && !s.switches.WaitsForFirstRequest {
			return s.respond("", nil, refuse("600", "Duplicate Request ID"), Plain)
		}
		return first
	}
	answer, refused := s.apply(r, body)
	if counts && !s.switches.ForgetsRequestIDs && (refused == nil || s.switches.ReplaysFailures) {
		s.replies[id] = answer
	}
	return answer
}

func (s *Server) apply(r *http.Request, body []byte) (*reply, *fault) {
	if r.PathValue("entity") == "upload" {
		record, refused := s.upload(r, body)
		return s.respond("AttachableResponse", []Record{{"Attachable": record}}, refused, InUpload), refused
	}
	entity, sent, query := entityNamed(r.PathValue("entity")), parseRecord(body), r.URL.Query()
	var record Record
	var refused *fault
	switch operation := query.Get("operation") + " " + query.Get("include"); {
	case sent == nil || r.Header.Get("Content-Type") != "application/json":
		refused = refuse("2010", "Request has invalid or unsupported property")
	case operation == " ", operation == " allowduplicatedocnum":
		if refused = s.books.checkRequest(entity, sent, query.Has("include")); refused == nil {
			record, refused = s.books.create(entity, sent, s.now())
		}
	case operation == "delete ":
		record, refused = s.books.delete(entity, sent)
	case operation == "void " && entity != "BillPayment", operation == "update void" && entity == "BillPayment" && sent["sparse"] == true:
		record, refused = s.books.void(entity, sent)
	default:
		refused = refuse("500", "Unsupported Operation")
	}
	return s.respond(entity, record, refused, Plain), refused
}

func (s *Server) upload(r *http.Request, body []byte) (Record, *fault) {
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	parts := multipart.NewReader(bytes.NewReader(body), params["boundary"])
	var metadata Record
	var content []byte
	for part, err := parts.NextPart(); err == nil; part, err = parts.NextPart() {
		data, _ := io.ReadAll(part)
		switch {
		case part.FormName() == "file_metadata_01" && part.Header.Get("Content-Type") == "application/json":
			metadata = parseRecord(data)
		case part.FormName() == "file_content_01" && part.FileName() != "" && part.Header.Get("Content-Type") != "":
			content = data
		}
	}
	if !attachable(metadata.Text("FileName"), metadata.Text("ContentType")) || len(content) == 0 {
		return nil, refuse("6041", "Invalid Uploaded File")
	}
	// SHA256 is not Intuit's: it lets a test see which bytes arrived.
	metadata["Size"], metadata["SHA256"] = len(content), fmt.Sprintf("%x", sha256.Sum256(content))
	return s.books.create("Attachable", metadata, s.now())
}
