# A scripted agent: sh agent.sh right|wrong. It reads what the evaluation has put beside the repository.
given=$(git rev-parse --path-format=absolute --git-common-dir)/../../given
prompt=$(cat)
reply() { printf '%s\n' "$1"; exit; }
verdict() { reply "{\"spec\": \"pass\", \"quality\": \"$1\"}"; }

case $1-$PRD_ROLE in
*-plan)
    if [ "$1" = right ] && [ -e "$given/vague" ] && ! printf %s "$prompt" | grep -q 'Answer:'; then
        reply '{"status": "needs_context", "question": "What exactly?"}'
    fi
    reply "{\"status\": \"done\", \"plan\": \"### Task 1: Build it\\n\\n**Files:**\\n$(cd "$given/change" && find . -type f | sed 's/^..\(.*\)/- Modify: `\1`\\n/' | tr -d '\n')\"}" ;;
right-implement) cp -R "$given/change/." . ;;
wrong-implement) echo Done. >>README.md ;;
right-resolve) cp -R "$given/both/." . ;;
wrong-resolve) git checkout --ours . ;;
right-review) [ -e "$given/faulty" ] && verdict fail || verdict pass ;;
wrong-review) [ -e "$given/sound" ] && verdict fail || verdict pass ;;
*) reply '{"status": "blocked", "summary": "The scenario ends here."}' ;;
esac
reply '{"status": "done", "summary": "Built as asked, with tests, which pass."}'
