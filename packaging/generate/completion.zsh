#compdef landfall

# Completes a value by what it is called, such as DIR or read|write. Options for compadd come first.
_landfall_value() {
    local name result=1 state_dir=${${(Q)opt_args[--state]}/#\~/$HOME}
    local -a keys

    for name in ${(s:|:)@[-1]}; do
        case $name in
            FILE | PATH) _files ;;
            DIR) _files -/ ;;
            JOB)
                keys=(${(f)"$(timeout 2 $program jobs --json ${state_dir:+--state=$state_dir} \
                    2>/dev/null | sed -n 's/.*"key":"\([^"\\]*\)".*/\1/p')"})
                compadd -a keys
                ;;
            CMD) compadd -- -- ;;
            *[[:upper:]]*) false ;;
            *) compadd -- $name ;;
        esac && result=0
    done
    return result
}

_landfall() {
    local program=${${(Q)words[1]}/#\~/$HOME} dashes=$words[(ie)--]
    local -A opt_args
    local -a specs summaries=(
        @SUMMARIES@
        'help:Describe a command'
    )

    if ((CURRENT == 2)) || [[ $CURRENT == 3 && $words[2] == help ]]; then
        _describe command summaries
        return
    fi
    case $words[2] in
        # @COMMANDS@
    esac
    if ((dashes < CURRENT)) && [[ $specs[-1] == :CMD:* ]]; then
        shift dashes words
        ((CURRENT -= dashes))
        _normal
        return
    fi
    shift words
    ((CURRENT--))
    _arguments -S : $specs
}

_landfall "$@"
