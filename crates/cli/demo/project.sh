# Makes the demo's repository: a small text tool in shell, with its tests.
set -eu
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR
agent=$PWD/agent.sh
mkdir -p textkit/commands textkit/lib textkit/tests
cd textkit
git init -q -b main
git config user.name "Scripted agent"
git config user.email "demo@localhost"
git config commit.gpgSign false
git config core.hooksPath .git/hooks

cat >textkit <<'END'
#!/bin/sh
# Usage: textkit COMMAND < text
here=$(dirname "$0")
for library in "$here"/lib/*.sh; do . "$library"; done
. "$here/commands/$1.sh"
END
echo 'words() { tr -cs "A-Za-z0-9" "\n" | grep .; }' >lib/words.sh
echo 'words' >commands/words.sh
cat >run-tests.sh <<'END'
check() {
  got=$(echo "$2" | sh textkit "$1" | paste -s -d '|' -)
  [ "$got" = "$3" ] || { echo "$1: expected '$3', got '$got'"; exit 1; }
}
for test in tests/*.sh; do . "./$test"; done
echo "all tests pass"
END
echo 'check words "one, two" "one|two"' >tests/words.sh
printf '# textkit\n\n- words: one word a line\n' >README.md
printf '# Changes\n\n- First release\n' >CHANGES.md
echo 'Commands: words' >usage.txt
cat >prd.toml <<END
test = "sh run-tests.sh"
jobs = 4

[agent]
kind = "command"
command = ["sh", '''$agent''']
END
git add -A
git commit -q -m "Start textkit"
