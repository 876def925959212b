package workspace

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/guard"
)

const (
	mergeLifetime = 10 * time.Minute
	maxPicked     = 1000

	cherryPick  = "cherry-pick"
	fastForward = "fast-forward"
	apply       = "apply"
)

//go:embed merge.sh
var mergeScript string

type mergeArgs struct {
	Repository string `json:"repository,omitempty" jsonschema:"Its folder. By default the workspace."`
	Source     string `json:"source" jsonschema:"The branch with the commits."`
	Target     string `json:"target" jsonschema:"The branch that gets them."`
	Method     string `json:"method" enum:"fast-forward,cherry-pick,apply" jsonschema:"apply stages the changes without committing them."`
}

type merging struct {
	Repository string   `json:"repository"`
	Method     string   `json:"method"`
	Source     branch   `json:"source"`
	Target     branch   `json:"target"`
	Commits    []string `json:"commits"`
}

func (w *workspace) merge(ctx context.Context, args mergeArgs) (guard.Action, error) {
	var view guard.View
	plan := merging{Method: args.Method}
	err := w.withMirror(ctx, args.Repository, func(ctx context.Context, m *mirror) (err error) {
		var errs [2]error
		plan.Repository = m.folder
		plan.Source, errs[0] = branchIn(m.local, args.Source, "the repository")
		plan.Target, errs[1] = branchIn(m.local, args.Target, "the repository")
		if err := cmp.Or(errs[:]...); err != nil {
			return err
		}
		view.Fields = []guard.Field{
			{Label: "Repository", Value: m.folder}, {Label: "Method", Value: plan.Method},
			{Label: "From", Value: plan.Source.String()}, {Label: "Into", Value: plan.Target.String()},
		}
		commitRange, err := plan.commitRange(ctx, m)
		if err == nil {
			plan.Commits, err = w.showCommits(ctx, m, &view, commitRange...)
		}
		return err
	})
	switch {
	case err != nil:
		return guard.Action{}, err
	case len(plan.Commits) == 0:
		return guard.Action{}, fmt.Errorf("%s already has every commit of %s", args.Target, args.Source)
	case plan.Method == cherryPick && len(plan.Commits) > maxPicked:
		return guard.Action{}, fmt.Errorf("that is over %d commits to pick: rebase, then fast-forward", maxPicked)
	}
	view.Title, view.Approve = fmt.Sprintf("Merge %s into %s", count(len(plan.Commits), "commit"), args.Target), "Merge"
	return guard.Action{View: view, Data: plan, Lifetime: mergeLifetime, Run: attempt(func(ctx context.Context, _ guard.Approval) (guard.Outcome, error) {
		return w.carryOutMerge(ctx, plan)
	})}, nil
}

func (plan merging) commitRange(ctx context.Context, m *mirror) ([]string, error) {
	source, target := plan.Source.Commit, plan.Target.Commit
	if plan.Method == cherryPick {
		return []string{"--right-only", "--cherry-pick", "--no-merges", target + "..." + source}, nil
	}
	ahead, err := m.contains(ctx, source, target)
	if err == nil && plan.Method == fastForward && !ahead {
		err = fmt.Errorf("%s has commits that %s lacks, so it cannot be fast-forwarded: rebase, or use cherry-pick", plan.Target.Name, plan.Source.Name)
	}
	return []string{target + ".." + source}, err
}

func (w *workspace) carryOutMerge(ctx context.Context, plan merging) (guard.Outcome, error) {
	argv := []string{"sh", "-c", mergeScript, "merge", plan.Method, plan.Target.Name, plan.Target.Commit, plan.Source.Commit}
	spec, _, err := w.confined(plan.Repository, argv...)
	if err != nil {
		return guard.Outcome{}, err
	}
	spec.Env = append(gitEnvironment(), "GIT_COMMITTER_NAME=belay", "GIT_COMMITTER_EMAIL=belay@localhost")
	switch plan.Method {
	case cherryPick:
		spec.Argv = slices.Concat(argv, plan.Commits)
	case apply:
		err = w.withMirror(ctx, plan.Repository, func(ctx context.Context, m *mirror) error {
			patch, err := m.git(ctx, nil, "diff", "--binary", plan.Target.Commit+"..."+plan.Source.Commit)
			spec.Stdin = strings.NewReader(patch)
			return err
		})
	}
	if err != nil {
		return guard.Outcome{}, err
	}
	return w.execute(ctx, spec, nil, gitTime)
}
