# The tests' scripted agent. A test's own script, in $ROOT/script, replaces any of these functions.
ROOT=$1
echo "$PRD_CARD $PRD_ROLE${PRD_TASK:+ $PRD_TASK}" >>"$ROOT/calls"
# Tasks that start at the same instant would count each other's lines, so each looks for the place of its own.
echo "${PRD_TASK:-card}" >>"$ROOT/tries-$PRD_CARD-$PRD_ROLE"
TRY=$(grep -nx "${PRD_TASK:-card}" "$ROOT/tries-$PRD_CARD-$PRD_ROLE" | sed -n '$s/:.*//p')
cat >"$ROOT/prompt-$PRD_CARD-$PRD_ROLE-$TRY"

reply() { printf '%s\n' "$1"; exit; }
reject() { reply '{"spec": "pass", "quality": "fail", "findings": [{"severity": "important", "text": "'"$1"'"}]}'; }
await() { until [ -e "$ROOT/$1" ]; do sleep 0.02; done; }
# Tells the test that this point is reached, and waits for its word.
pause() { touch "$ROOT/at-$1"; await "go-$1"; }
await_landing() { until git log --format=%b main | grep -qx "Card: $1"; do sleep 0.02; done; }
await_call() { until grep -q "^$1" "$ROOT/calls"; do sleep 0.02; done; }
write() { echo "card $PRD_CARD" >"card-$PRD_CARD${PRD_TASK:+-$PRD_TASK}.txt"; }
keep() { text=$(sed "$2" "$1") && printf '%s\n' "$text" >"$1"; }
keep_both() { keep "$1" '/^[<=>]\{7\}/d'; }

plan() { reply '{"status": "done", "plan": "# Plan\n\n### Task 1: First\n\n**Files:**\n- Create: `card-'"$PRD_CARD"'-1.txt`\n\n### Task 2: Second\n\n**Files:**\n- Create: `card-'"$PRD_CARD"'-2.txt`\n"}'; }
implement() { write; }
fix() { echo "fix $TRY" >>"card-$PRD_CARD-fix.txt"; }
resolve() { for file in $(git diff --name-only --diff-filter=U); do keep_both "$file"; done; }
review() { :; }

. "$ROOT/script"
"$PRD_ROLE"
[ "$PRD_ROLE" = review ] && reply '{"spec": "pass", "quality": "pass", "findings": []}'
reply '{"status": "done", "summary": "Scripted."}'
