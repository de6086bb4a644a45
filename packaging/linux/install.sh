#!/bin/sh
# Installs TSA Desktop for the current user: a menu entry, the tsa command, and opening projects and
# packets by double click. "install.sh --remove" uninstalls it, and keeps your own files.
set -eu

source_directory=$(dirname "$(readlink -f "$0")")
install_directory=$HOME/.local/lib/tsa-desktop
bin_directory=$HOME/.local/bin
data_directory=${XDG_DATA_HOME:-$HOME/.local/share}
desktop_entry=$data_directory/applications/tsa-desktop.desktop
mime_types=$data_directory/mime/packages/tsa-desktop.xml
icon_path=$data_directory/icons/hicolor/scalable/apps/tsa-desktop.svg

install() {
    for file in "$install_directory" "$bin_directory/tsa" "$desktop_entry" "$mime_types" "$icon_path"; do
        mkdir -p "$(dirname "$file")"
    done
    if [ "$source_directory" != "$(readlink -f "$install_directory")" ]; then
        # Copy next to the old release first, so that it keeps working if the disk is full.
        rm -rf "$install_directory.new"
        cp -RP "$source_directory" "$install_directory.new"
        chmod -R u+w "$install_directory.new"
        rm -rf "$install_directory"
        mv "$install_directory.new" "$install_directory"
    fi
    ln -sf "$install_directory/tsa" "$install_directory/tsa-desktop" "$bin_directory"
    cp "$install_directory/_internal/tsa-desktop.xml" "$mime_types"
    cp "$install_directory/_internal/tsa_desktop/resources/icons/app.svg" "$icon_path"
    # A desktop entry escapes twice: for its quoted argument, and as a string.
    executable=$(printf %s "$install_directory/tsa-desktop" | sed 's/["`$\\]/\\&/g; s/\\/\\\\/g; s/%/%%/g')
    {
        grep -v '^Exec=' "$install_directory/_internal/tsa-desktop.desktop"
        printf 'Exec="%s" %%f\n' "$executable"
    } >"$desktop_entry"
    echo "TSA Desktop is now in your applications menu, and opens packets by double click."
}

remove() {
    for name in tsa tsa-desktop; do
        if [ "$(readlink "$bin_directory/$name")" = "$install_directory/$name" ]; then
            rm "$bin_directory/$name"
        fi
    done
    rm -rf "$install_directory" "$desktop_entry" "$mime_types" "$icon_path"
    echo "TSA Desktop is removed. Your projects, packets and settings are where they were."
}

case "${1:-}" in
"") install ;;
--remove) remove ;;
*) echo "Usage: install.sh [--remove]" >&2 && exit 2 ;;
esac

# Not every desktop has these commands, and the menu entry works without them.
update-mime-database "$data_directory/mime" >/dev/null 2>&1 || true
update-desktop-database "$data_directory/applications" >/dev/null 2>&1 || true
