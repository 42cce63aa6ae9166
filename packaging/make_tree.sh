#!/usr/bin/env bash
# Usage: make_tree.sh OUTPUT.tar FILES
# Sorts the files into the folders of an installation. No file names the prefix.
set -euo pipefail
umask 022

output=$1
shift
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT

# In a template, @VERSION@ and @libNAME@ stand for the version and a library's link flags.
substitutions=()
for file in "$@"; do
  case $file in
    *VERSION) version=$(<"$file") && substitutions+=(-e "s|@VERSION@|$version|g") ;;
    *.flags) substitutions+=(-e "s|@$(basename "$file" .flags)@|$(<"$file") -lstdc++ -lm|g") ;;
  esac
done

mkdir -p "$tree"/{bin,include,lib/{cmake/weft,pkgconfig},share/{doc/weft,weft}}
for file in "$@"; do
  name=${file##*/}
  case $name in
    weft) install --strip "$file" "$tree/bin" ;;
    *.h | *.hpp) install -m 644 "$file" "$tree/include" ;;
    *.a) install -m 644 "$file" "$tree/lib" ;;
    *.so) install -m 644 --strip "$file" "$tree/lib" ;;
    *.so.*)
      install -m 644 --strip "$file" "$tree/lib/${name%.*}.$version"
      ln -s "${name%.*}.$version" "$tree/lib/$name"
      ln -s "$name" "$tree/lib/${name%.*}"
      ;;
    *.pc) sed "${substitutions[@]}" "$file" >"$tree/lib/pkgconfig/$name" ;;
    *.cmake) sed "${substitutions[@]}" "$file" >"$tree/lib/cmake/weft/$name" ;;
    *.gguf) install -m 644 "$file" "$tree/share/weft" ;;
    LICENSE) install -m 644 "$file" "$tree/share/doc/weft/copyright" ;;
  esac
done
tar --create --file "$output" --directory "$tree" --sort=name --owner=0 --group=0 --mtime=@0 \
  bin include lib share
