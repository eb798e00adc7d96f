
# An empty reply leaves file names to bash, which quotes spaces and ends a folder with a slash.
_autocache_or_files() {
    _autocache "$@"
    if [[ $2 != -* && $COMP_CWORD -gt 1 && $3 != --link && $3 != completions && $3 != help ]]; then
        COMPREPLY=()
    fi
}
complete -F _autocache_or_files -o bashdefault -o default autocache
