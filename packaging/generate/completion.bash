# shellcheck shell=bash
# Completion of landfall's commands, for bash-completion.

# Sets `operands` and `options` for a command.
_landfall_describe() {
    case $1 in
        # @COMMANDS@
        *) return 1 ;;
    esac
}

# Not by compgen, which would expand what a job's key holds.
_landfall_offer() {
    local word

    for word; do
        [[ $word != "$cur"* ]] || COMPREPLY+=("$(printf %q "$word")")
    done
}

# Completes a value by what it is called, such as DIR or read|write.
_landfall_value() {
    local name names keys

    IFS='|' read -ra names <<<"$1"
    for name in "${names[@]}"; do
        case $name in
            FILE | PATH) _filedir ;;
            DIR) _filedir -d ;;
            JOB)
                mapfile -t keys < <(timeout 2 "$program" jobs --json ${state:+--state "$state"} \
                    2>/dev/null | sed -n 's/.*"key":"\([^"\\]*\)".*/\1/p')
                _landfall_offer "${keys[@]}"
                ;;
            CMD) _landfall_offer -- ;;
            *[[:upper:]]*) ;;
            *) _landfall_offer "$name" ;;
        esac
    done
}

# Prints what an option's value is called. It fails for a flag.
_landfall_value_name() {
    local option

    for option in "${options[@]}"; do
        [[ $option != "$1="* ]] || { echo "${option#*=}" && return; }
    done
    return 1
}

_landfall() {
    # shellcheck disable=SC2034 # _init_completion sets them all.
    local cur prev words cword split operands options state name i count=0
    local program=${1/#\~/$HOME} commands=(@NAMES@)

    _init_completion -s || return
    if ((cword == 1)) || [[ $cword == 2 && ${words[1]} == help ]]; then
        _landfall_offer "${commands[@]}" help --help --version
        return
    fi
    _landfall_describe "${words[1]}" || return

    for ((i = 2; i < COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- && ${operands[*]} == *CMD ]]; then
            _command_offset $((i + 1))
            return
        fi
    done
    for ((i = 2; i < cword; i++)); do
        case ${words[i]} in
            --state) state=${words[++i]/#\~/$HOME} ;;
            --state=*) state=${words[i]#*=} ;;
            -*) ! _landfall_value_name "${words[i]}" >/dev/null || ((++i)) ;;
            *) ((++count)) ;;
        esac
    done

    if name=$(_landfall_value_name "$prev"); then
        _landfall_value "$name"
    elif [[ $cur == -* ]]; then
        _landfall_offer "${options[@]%%=*}"
    else
        _landfall_value "${operands[count]-}"
    fi
}

complete -F _landfall landfall
