package admin

import (
	"context"
	"errors"

	"belay/daemon"
	"belay/guard/policy"
	"belay/internal/home"
)

// CheckSite judges an address by a home's settings in force and the sites that cards added. It needs no daemon.
func CheckSite(ctx context.Context, dir home.Dir, room, address string) (policy.SiteCheck, error) {
	standing, err := daemon.LoadSettings(ctx, dir)
	if err == nil {
		_, err = standing.InForce.RoomNamed(room)
	}
	if err != nil {
		return policy.SiteCheck{}, err
	}
	stored, err := loadStored(ctx, dir)
	if err != nil && !errors.Is(err, daemon.ErrNotSetUp) {
		return policy.SiteCheck{}, err
	}
	return policy.NewRulebook(standing.InForce, stored).CheckSite(room, address), nil
}
