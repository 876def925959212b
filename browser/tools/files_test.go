package tools

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"slices"
	"testing"

	"belay/internal/workdir"
)

func TestAnUploadIsWhatWasHashed(t *testing.T) {
	const send = `fetch('/x/'+this.files[0].name,{method:'POST',body:this.files[0]}).then(()=>document.body.append('Sent'))`
	r := open(t, `<input type=file aria-label=Receipt onchange="`+send+`" oncancel="this.after('Cancelled')">
		<button onclick="const i=document.createElement('input');i.type='file';i.onchange=function(){`+send+`};i.click()">Attach</button>`)
	files := args{"paths": []string{"a.txt"}}
	r.fails("file_upload", files, "no file chooser")
	for _, target := range []string{"input", "button"} {
		r.must(r.workspace.Root().WriteFile("a.txt", []byte("abc"), 0o600))
		r.has(r.click(target), "file chooser is open")
		r.fails("file_upload", args{"paths": []string{"a.txt", "a.txt"}}, "one file")
		if _, err := r.plan("file_upload", args{"paths": []string{"../a.txt"}}); !errors.Is(err, workdir.ErrOutside) {
			t.Errorf("outside the workspace: %v", err)
		}
		step, err := r.plan("file_upload", files)
		r.must(err)
		r.has(fmt.Sprint(step.Gestures[0].Files), "a.txt 3 ba7816bf")
		r.must(r.workspace.Root().WriteFile("a.txt", []byte("swapped"), 0o600))
		_, err = step.Look(t.Context())
		r.must(errors.Join(err, step.Do(t.Context())))
	}
	r.stored("/x/a.txt abc", "/x/a.txt abc")
	r.click("input")
	r.has(r.call("file_upload", nil), "Cancelled", "!chooser")
}

func TestDownloads(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/file", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", request.FormValue("name")))
		fmt.Fprint(w, "bill")
	})
	r.open(`<a id=plain href="/file?name=a.csv">A</a> <a id=tab target=_blank href="/file?name=.bashrc">B</a> <a id=named download href="/file?name=` + secret + `.txt">C</a>
		<button onclick="Object.assign(document.createElement('a'),{download:'made.txt',href:window.URL.createObjectURL(new Blob(['bill']))}).click()">D</button>`)
	for _, c := range []struct {
		tool string
		args args
		want string
	}{
		{"click", args{"target": "#plain"}, "a.csv"},
		{"navigate", args{"url": r.url + "/file?name=a.csv"}, "a.csv"},
		{"click", args{"target": "#tab"}, "bashrc"},
		{"click", args{"target": "#named"}, "[redacted].txt"},
		{"click", args{"target": "button"}, "made.txt"},
	} {
		reply, err := r.try(c.tool, c.args)
		content, _ := r.workspace.Root().ReadFile(c.want)
		if err != nil || !slices.Equal(reply.Files, []string{c.want}) || string(content) != "bill" {
			t.Errorf("%v gave %+v, %v and %q", c.args, reply, err, content)
		}
	}
}

func TestPictures(t *testing.T) {
	r := newRig(t)
	r.serve("/far", `<body style="margin:0"><button style="width:60px;height:40px;border:0;background:#00f" aria-label=Blue></button>`)
	r.open(`<body style="margin:0"><div style="height:2000px"></div><iframe style="border:0;margin-left:100px;display:block;height:100px" src=FAR/far></iframe>`)
	decode := func(data []byte) image.Image {
		t.Helper()
		picture, _, err := image.Decode(bytes.NewReader(data))
		r.must(err)
		return picture
	}
	blue := r.ref("Blue")
	for want, call := range map[image.Point]args{
		{1280, 720}: {"filename": "shots/a.jpg"}, {1280, 2100}: {"fullPage": true}, {60, 40}: {"target": blue},
	} {
		reply, err := r.try("take_screenshot", call)
		r.must(err)
		saved, _ := r.workspace.Root().ReadFile(reply.Files[0])
		picture := decode(reply.Image)
		if picture.Bounds().Size() != want || !bytes.Equal(saved, reply.Image) {
			t.Errorf("%v: %v in %s", call, picture.Bounds(), reply.Files)
		}
		if got := color.RGBAModel.Convert(picture.At(30, 20)); want.X == 60 && got != (color.RGBA{0, 0, 255, 255}) {
			t.Errorf("the button is %v", got)
		}
	}
	taken, err := r.b.Picture(t.Context(), r.gestures("click", args{"target": blue})[0].Control)
	r.must(err)
	picture, y := decode(taken.JPEG), 719
	for red := uint32(1 << 16); red > 0x4000 && y > 0; y-- {
		red, _, _, _ = picture.At(130, y).RGBA()
	}
	if red, green, _, _ := picture.At(96, y-10).RGBA(); red < 0xb000 || green > 0x6000 {
		t.Errorf("no outline beside the button at %d: %x %x", y, red, green)
	}
	r.fails("take_screenshot", args{"filename": ".git/a.png"}, "dot folder")
}
