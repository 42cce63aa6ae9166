#!/usr/bin/env bash
# Usage: installed_test.sh CASE
# Uses an installation as a project outside the checkout would.
# shellcheck source=test/install/support.sh
source test/install/support.sh

export PREFIX=$TEST_TMPDIR/prefix
mkdir "$PREFIX"
tar --extract --touch --file "$FILES/packaging/weft.tar" --directory "$PREFIX"

exports() { nm --dynamic --defined-only --format=just-symbols "$PREFIX/lib/$1" | sort; }
needs() { readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\([^.]*\).*/\1/p' | sort; }
needs_beyond_runtimes() { needs "$1" | grep -Ev '^(ld-linux.*|lib(c|m|gcc_s|pthread|stdc\+\+))$'; }
declared() { cc -E -P "$PREFIX/include/$1" | grep -o "\b$2[a-z0-9_]*(" | tr -d '(' | sort -u; }

shared_libraries() {
  diff <(declared weft.h weft_) <(exports libweft.so | grep -v '^weft_internal_')
  diff <(declared weft_llm.h weft_llm_) <(exports libweft_llm.so)
  diff <(printf '%s\n' libcpuinfo libpthreadpool) <(needs_beyond_runtimes "$PREFIX/lib/libweft.so")
  (($(stat --dereference --format=%s "$PREFIX/lib/libweft.so") < 2 << 20))
  [[ $(readelf --dynamic "$PREFIX/lib/libweft_llm.so") == *'[libweft.so.0]'* ]]

  # Whatever has state comes from libweft.so, and not from a copy.
  diff <(exports libweft.so | grep '^weft_internal_') \
    <(nm --dynamic --undefined-only --format=just-symbols "$PREFIX/lib/libweft_llm.so" |
      grep '^weft_internal_' | sort)
  if grep -q WEFT_ISA "$PREFIX/lib/libweft_llm.so"; then false; fi
}

headers() {
  local strict=(-fsyntax-only -pedantic-errors -Wall -Wextra -Werror) header name
  for header in "$PREFIX"/include/*.h; do
    cc -std=c99 "${strict[@]}" -xc "$header"
    c++ -std=c++11 "${strict[@]}" -xc++ "$header"
  done
  c++ -std=c++17 "${strict[@]}" -Wshadow -Wconversion -xc++ "$PREFIX/include/weft.hpp"

  # The guide names no function that is gone.
  sed -n '/^## From XNNPACK/,$p' "$FILES/docs/embedding.md" | grep -Eo 'weft_[a-z0-9_]+' |
    while read -r name; do grep -qw "$name" "$PREFIX/include/weft.h"; done
}

pkg_config() {
  local flags
  eval "$(snippet 'With pkg-config')"
  check_app ./app

  read -ra flags < <(pkg-config --cflags --libs weft rwkv weft_llm)
  cc all_libraries.c -o shared "${flags[@]}" -Wl,-rpath,"$PREFIX/lib"
  ./shared "$MODEL"

  rm "$PREFIX"/lib/*.so*
  read -ra flags < <(pkg-config --static --cflags --libs rwkv)
  cc all_libraries.c -o static "${flags[@]}"
  ./static "$MODEL"
}

cmake_package() {
  snippet 'With CMake' >CMakeLists.txt
  add_cmake_programs ''
  add_cmake_programs _static
  cmake -S . -B build -DCMAKE_PREFIX_PATH="$PREFIX"
  cmake --build build
  check_app build/app
  build/all_libraries "$MODEL"
  check_generate build/generate

  sed -i 's/weft 0.1/weft 99/' CMakeLists.txt
  if cmake build 2>/dev/null; then false; fi

  rm -r "$PREFIX"
  build/all_libraries_static "$MODEL"
  check_generate build/generate_static
}

deb() {
  local package depends library flags
  package=$("$FILES/packaging/make_deb.sh" "$FILES/packaging/weft.tar" .)
  rm -r "$PREFIX"
  dpkg-deb --extract "$package" root
  PREFIX=$PWD/root/usr

  depends=$(dpkg-deb --field "$package" Depends)
  [[ $depends == *libpthreadpool-dev* ]]
  for library in $(needs_beyond_runtimes "$PREFIX/bin/weft"); do
    [[ $depends == *"${library/libcrypto/libssl}"* ]]
  done

  read -ra flags < <(PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig pkg-config --cflags --libs weft_llm)
  cc generate.c -o generate "${flags[@]}" -Wl,-rpath,"$PREFIX/lib"
  check_generate ./generate
  [[ $("$PREFIX/bin/weft" run -m bundled -p 'And the children of Isr' --temperature 0 -n 3) == *ael* ]]
}

"$1"
