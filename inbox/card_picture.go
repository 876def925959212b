package inbox

import (
	"bytes"
	"image"
	"image/draw"
	"image/jpeg"
	"net/http"
)

func cardPicture(id string) string { return "/api/approvals/" + id + "/picture" }

// serveCardPicture gives the part of a card's picture that is around its control, or with ?whole all of it.
func (s *Server) serveCardPicture(w http.ResponseWriter, r *request) error {
	card, err := s.Guard.Card(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	picture, err := s.Guard.Picture(r.Context(), card.ID)
	if part := card.View.CloseUp; err == nil && part.Width > 0 && !r.URL.Query().Has("whole") {
		picture, err = cropped(picture, image.Rect(part.X, part.Y, part.X+part.Width, part.Y+part.Height))
	}
	return sendPicture(w, picture, err)
}

func cropped(picture []byte, part image.Rectangle) ([]byte, error) {
	whole, err := jpeg.Decode(bytes.NewReader(picture))
	if err != nil {
		return nil, err
	}
	canvas := image.NewRGBA(part)
	draw.Draw(canvas, part, whole, part.Min, draw.Src)
	var out bytes.Buffer
	err = jpeg.Encode(&out, canvas, &jpeg.Options{Quality: 92})
	return out.Bytes(), err
}

func sendPicture(w http.ResponseWriter, jpeg []byte, err error) error {
	if err == nil {
		send(w, http.StatusOK, "image/jpeg", jpeg)
	}
	return err
}
