# The demo's scripted agent. It makes real edits, and pauses where a model would think.
cat >/dev/null
think() { echo "$1"; sleep "${PRD_DEMO_PAUSE:-$2}"; }
# Waits a while for another card to begin, so that the two overlap on a slow machine too.
meet() {
  : >"../begun-$PRD_CARD"
  tries=0
  until [ -e "../begun-$1" ] || [ $((tries += 1)) -gt 300 ]; do sleep 0.1; done
}
# prd itself keeps both sides of the changelog, but the list of commands is one line.
announce() {
  echo "- Add $1" >>CHANGES.md
  echo "$(cat usage.txt) $1" >usage.txt
}
command_with_test() {
  think "Write tests/$1.sh" 1
  echo "check $1 '$3' '$4'" >"tests/$1.sh"
  think "Write commands/$1.sh" 2
  printf '%s\n' "$2" >"commands/$1.sh"
}

case $PRD_ROLE:$PRD_CARD:${PRD_TASK:-} in
  plan:*)
    think "Read lib/words.sh" 2
    printf '%s\n' '{"status": "done", "plan": "# Word counts\n\n### Task 1: Tally words\n\n**Files:**\n- Create: `lib/tally.sh`\n- Create: `commands/count.sh`\n- Test: `tests/count.sh`\n\n### Task 2: Count distinct words\n\n**Depends on:** Task 1\n\n**Files:**\n- Create: `commands/distinct.sh`\n- Test: `tests/distinct.sh`\n"}'
    exit ;;
  review:*)
    think "Read the diff" 1
    # Card 2 is built on the work of card 1 while that is in its final review.
    [ "$PRD_CARD:${PRD_TASK:-}" != 1: ] || meet 2
    if [ "$PRD_CARD" = 7 ] && ! grep -q words commands/slug.sh; then
      echo '{"spec": "fail", "quality": "pass", "findings": [{"severity": "important", "text": "commands/slug.sh:1 leaves a dash at the end of \"Hello, World!\""}]}'
    else
      echo '{"spec": "pass", "quality": "pass", "findings": []}'
    fi
    exit ;;
  implement:1:1)
    echo 'tally() { words | sort | uniq -c | sort -k1,1nr -k2 | while read -r n word; do echo "$n $word"; done; }' >lib/tally.sh
    command_with_test count tally "b a b" "2 b|1 a" ;;
  implement:1:2) command_with_test distinct 'tally | grep -c .' "b a b" 2 ;;
  implement:2:*) meet 1; command_with_test top 'tally | head -n 1 | cut -d " " -f 2' "b a b" b ;;
  implement:3:*) command_with_test upper 'tr a-z A-Z' abc ABC && echo '- upper: in capitals' >>README.md ;;
  implement:4:*) command_with_test lower 'tr A-Z a-z' ABC abc && echo '- lower: in small letters' >>README.md ;;
  implement:5:*) command_with_test csv 'words | paste -s -d , -' "a b" a,b ;;
  implement:6:*) command_with_test bullets 'words | sed "s/^/- /"' "a b" "- a|- b" ;;
  # Cards 7 and 8 both rewrite a line that neither declared, so the second to land needs a repair.
  implement:7:*) meet 8; command_with_test slug 'tr A-Z a-z | sed "s/[^a-z0-9][^a-z0-9]*/-/g"' "Hello World" hello-world && announce slug ;;
  implement:8:*) meet 7; command_with_test sorted 'words | sort' "b a" "a|b" && announce sorted ;;
  fix:7:*) command_with_test slug 'words | tr A-Z a-z | paste -s -d - -' "Hello, World!" hello-world ;;
  resolve:*)
    think "Edit usage.txt" 3
    echo "Commands: words slug sorted" >usage.txt ;;
esac
echo '{"status": "done", "summary": "Written by the scripted agent of the demo."}'
