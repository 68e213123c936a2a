# shellcheck shell=bash
# Completes jitbeacon in bash, with or without the bash-completion package.

# From "COMMAND PLACE" to "KIND WORD...". A place is "operand", "option", or an option with a value.
declare -gA _jitbeacon_offers

# _jitbeacon_offer "COMMAND PLACE" TYPED
_jitbeacon_offer() {
    local offer=${_jitbeacon_offers[$1]-} source
    case $offer in
    words*) source=(-W "${offer#words}") ;;
    pids) source=(-W "$(cd /proc && compgen -d -X '*[!0-9]*')") ;;
    program) source=(-c) ;;
    directories) compopt -o dirnames && return ;;
    files) compopt -o default && return ;;
    *) return ;;
    esac
    mapfile -t COMPREPLY < <(compgen "${source[@]}" -- "$2")
}

_jitbeacon() {
    local command=jitbeacon typed=$2 waiting='' operands=0 has_options=1 i word
    COMPREPLY=()
    ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}
    local operand=${_jitbeacon_offers["$command operand"]-}
    for ((i = 2; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $waiting ]]; then
            # Bash makes words of the = in --name=value, and of the : in a value.
            ((i == COMP_CWORD)) || [[ $word == [=:] || ${COMP_WORDS[i + 1]} == : ]] || waiting=
        elif ((has_options)) && [[ $word == -* ]]; then
            ((i < COMP_CWORD)) || break
            [[ $word != -- ]] || has_options=0
            [[ ! ${_jitbeacon_offers["$command $word"]-} ]] || waiting=$word
        elif [[ $operand == program ]] && declare -F _command_offset >/dev/null; then
            _command_offset "$i"
            return
        elif ((i < COMP_CWORD)); then
            ((++operands))
            [[ $operand != program ]] || { compopt -o default && return; }
        fi
    done
    if [[ $waiting ]]; then
        _jitbeacon_offer "$command $waiting" "$typed"
    elif ((has_options)) && [[ $typed == -* ]]; then
        _jitbeacon_offer "$command option" "$typed"
    elif [[ $operand != words* ]] || ((operands == 0)); then
        _jitbeacon_offer "$command operand" "$typed"
    fi
}

complete -F _jitbeacon jitbeacon
