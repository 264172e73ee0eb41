# bash completion for the reckit tools. It reads their --help, so it cannot fall behind.

# Prints --help's options, one a line: the long name, the name of its value, and its description.
_reckit_options() {
    "$1" --help 2>/dev/null | sed '1,/^$/d; /^Examples:/,$d' |
        sed -E 's/  (-[[:alnum:]], )?--/\n--/g' | grep '^--'
}

# Where a description starts "a, b or c", those are the option's values.
_reckit_values() {
    _reckit_options "$1" | sed -E -n "s/ \([^)]*\)//; s/^$2 [^ ]+ +//p" |
        grep -oE '^([a-z0-9]+, )+[a-z0-9]+ or [a-z0-9]+' | sed 's/,//g; s/ or / /'
}

_reckit() {
    local tool=$1 word=$2 previous=$3 words=
    # bash splits --option=value into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=
    if [[ $word == -* ]]; then
        words=$(_reckit_options "$tool" | grep -oE '^--[a-z0-9-]+')
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then
        words=$(_reckit_values "$tool" "$previous")
    elif [[ $tool == *rec-job && $COMP_CWORD -eq 1 ]]; then
        words='list run commit abort'
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _reckit rec-cat rec-cp rec-job rec-repair rec-shard rec-stat rec-verify \
    rec-write
