package checkup

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
)

// ExamineSpace writes to a folder as far as the disk. A full one still takes an empty file.
func ExamineSpace(part, dir string) Diagnosis {
	file, err := os.CreateTemp(dir, ".belay-doctor-")
	if err == nil {
		data := make([]byte, 1<<20)
		_, _ = rand.Read(data) // so that no file system can squeeze it
		if _, err = file.Write(data); err == nil {
			err = file.Sync()
		}
		err = errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return Diagnose(part, dir+" can be written", err, "free some space on that disk, and check that this user may write there")
}

// tryFiles has a browser read a file of belay's, as for an upload, and download what it read.
func tryFiles(ctx context.Context, process *chromium.Process) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, content := process.Conn(), rand.Text()
	upload, download := filepath.Join(process.Dir(), "upload.txt"), filepath.Join(process.Dir(), "download.txt")
	ended := make(chan struct{})
	conn.On("Browser.downloadProgress", whenDownloadEnds(func() { close(ended) }))

	var (
		target      proto.TargetCreateTargetResult
		tab         proto.TargetAttachToTargetResult
		field, read proto.RuntimeEvaluateResult
	)
	err := os.WriteFile(upload, []byte(content), 0o600)
	call := func(request proto.Request, result any) {
		if err == nil {
			err = conn.Call(ctx, string(tab.SessionID), request, result)
		}
	}
	call(proto.BrowserSetDownloadBehavior{Behavior: "allow", DownloadPath: process.Dir(), EventsEnabled: true}, nil)
	call(proto.TargetCreateTarget{URL: "about:blank"}, &target)
	call(proto.TargetAttachToTarget{TargetID: target.TargetID, Flatten: true}, &tab)
	call(proto.RuntimeEvaluate{Expression: `field = Object.assign(document.createElement("input"), {type: "file"})`}, &field)
	if err != nil {
		return err
	}
	call(proto.DOMSetFileInputFiles{Files: []string{upload}, ObjectID: field.Result.ObjectID}, nil)
	call(proto.RuntimeEvaluate{Expression: `field.files[0].text()`, AwaitPromise: true}, &read)
	if err != nil || read.Result.Value.Str() != content {
		return errors.Join(fmt.Errorf("it cannot upload: it could not read %s", upload), err)
	}
	call(proto.RuntimeEvaluate{UserGesture: true, Expression: `Object.assign(document.createElement("a"),
		{href: URL.createObjectURL(field.files[0]), download: "download.txt"}).click()`}, nil)
	select {
	case <-ended:
	case <-ctx.Done():
	}
	if saved, _ := os.ReadFile(download); string(saved) != content {
		return errors.Join(fmt.Errorf("it cannot download: no file arrived in %s", process.Dir()), err)
	}
	return nil
}

func whenDownloadEnds(ended func()) func(string, json.RawMessage) {
	ended = sync.OnceFunc(ended)
	return func(_ string, params json.RawMessage) {
		var progress proto.BrowserDownloadProgress
		if json.Unmarshal(params, &progress) == nil && progress.State != proto.BrowserDownloadProgressStateInProgress {
			ended()
		}
	}
}
