# bash completion for the reckit tools. It reads their --help, so it cannot fall behind.

# Prints each long option, with the name of its value if it takes one.
_reckit_options() {
    "$1" --help 2>/dev/null | sed '1,/^$/d; /^Examples:/,$d' |
        grep -oE '  (-[[:alnum:]], )?--[a-z0-9-]+( [^ ]+)?' | sed 's/^ *\(-., \)\?//'
}

_reckit() {
    local tool=$1 word=$2 previous=$3 words=
    # bash splits --option=value into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ $word == -* ]]; then
        words=$(_reckit_options "$tool" | cut -d ' ' -f 1)
    elif [[ $previous == --* ]]; then
        words=$(_reckit_options "$tool" |
            awk -v option="$previous" '$1 == option && $2 ~ /^[a-z0-9]+\|/ { print $2 }' |
            sed 's/\[.*//' | tr '|' ' ')
    elif [[ $tool == *rec-job && $COMP_CWORD -eq 1 ]]; then
        words='list run commit abort'
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _reckit rec-cat rec-cp rec-job rec-repair rec-shard rec-stat rec-verify \
    rec-write
