# Completes jitbeacon in fish.

# Prints the operands before the cursor, and fails if there are none.
function __jitbeacon_operands
    set -l words (commandline -opc)
    set -l valued __jitbeacon_valued_$words[2]
    set -l operands
    set -e words[1..2]
    while set -q words[1]
        if test "$words[1]" = --
            set -a operands $words[2..-1]
            break
        else if not string match -q -- '-*' $words[1]
            set operands $words
            break
        else if contains -- $words[1] $$valued
            set -e words[1]
        end
        set -e words[1]
    end
    string escape -- $operands
    set -q operands[1]
end

function __jitbeacon_is
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end

# The options of a command that runs a program end where that program starts.
function __jitbeacon_is_before_program
    __jitbeacon_is $argv
    and not contains -- -- (commandline -opc)
    and not __jitbeacon_operands >/dev/null
end

function __jitbeacon_complete_program
    set -l words (__jitbeacon_operands) (commandline -ct)
    complete --do-complete="$words"
end

complete -c jitbeacon -f
complete -c jitbeacon -n __jitbeacon_is -s h -l help -d 'Print the help'
complete -c jitbeacon -n __jitbeacon_is -s V -l version -d 'Print the version'
