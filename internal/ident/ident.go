// Package ident makes the ids of runs, cards and other stored things.
package ident

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// New returns an id such as "card_0mxk3f2a1qh7d2m4wz5". Ids of one kind sort by the millisecond
// of their making. They are unique across daemons, and are not secrets.
func New(kind string) string {
	stamp := strconv.FormatInt(time.Now().UnixMilli(), 36)
	return fmt.Sprintf("%s_%09s%s", kind, stamp, strings.ToLower(rand.Text()[:10]))
}
