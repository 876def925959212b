# Runs in the sandbox, at the top of the repository. If a step fails, the repository stays as it was.
# Arguments: the method, the target branch, its commit, the source's commit, and the commits to pick.
set -eu
method=$1 name=$2 old=$3 new=$4
shift 4
target=refs/heads/$name
fail() { echo "$1"; exit 1; }

[ "$(git rev-parse "$target")" = "$old" ] || fail "The branch $name has moved."
current=$(git symbolic-ref --quiet HEAD || true)

case $method in
apply)
  [ "$current" = "$target" ] || fail "To apply changes, $name must be checked out in this folder."
  git apply --index
  echo "The changes are staged on $name, and not committed."
  exit
  ;;
cherry-pick)
  picks=$TMPDIR/picks
  git clone --quiet --shared --no-checkout . "$picks"
  git -C "$picks" checkout --quiet --detach "$old"
  git -C "$picks" -c advice.mergeConflict=false cherry-pick --keep-redundant-commits "$@" >"$TMPDIR/log" 2>&1 ||
    fail "$(grep -v '^hint:' "$TMPDIR/log")
Nothing was changed. Rebase the source on $name first."
  new=$(git -C "$picks" rev-parse HEAD)
  git fetch --quiet "$picks" HEAD
  ;;
esac

if [ "$current" = "$target" ]; then
  git merge --quiet --ff-only --no-overwrite-ignore "$new"
else
  git fetch --quiet . "$new:$target" # it refuses a branch that another worktree has checked out
fi
echo "$name is now at $(git rev-parse "$target")."
