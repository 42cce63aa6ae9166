#!/usr/bin/env bash
# Usage: make_deb.sh TREE.tar FOLDER
# Writes a Debian package that installs the tree under /usr, and prints its path.
set -euo pipefail
umask 022

tree=$(realpath -e "$1")
folder=$(realpath -e "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# dpkg-shlibdeps expects the layout of a source package.
root=debian/weft
mkdir -p $root/{DEBIAN,usr}
printf 'Source: weft\n\nPackage: weft\nArchitecture: any\n' >debian/control
tar --extract --touch --file "$tree" --directory $root/usr
version=$(sed -n 's/^Version: //p' $root/usr/lib/pkgconfig/weft.pc)
for library in libweft libweft_llm; do
  echo "$library ${version%%.*} weft (>= $version)"
done >$root/DEBIAN/shlibs
echo 'activate-noawait ldconfig' >$root/DEBIAN/triggers
(cd $root && find usr -type f -exec md5sum {} + >DEBIAN/md5sums)
libraries=$(dpkg-shlibdeps -O -xweft --warnings=0 $root/usr/{bin/weft,lib/*.so."$version",lib/librwkv.so})

# weft.h includes pthreadpool.h. The other -dev packages serve static links alone.
architecture=$(dpkg --print-architecture)
cat >$root/DEBIAN/control <<END
Package: weft
Version: $version
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The Weft authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk --apparent-size $root/usr | cut -f1)
Depends: ${libraries#shlibs:Depends=}, libpthreadpool-dev
Recommends: ca-certificates
Suggests: libcpuinfo-dev, libpcre2-dev, libutf8proc-dev, libzip-dev
Section: libdevel
Priority: optional
Description: CPU inference library for language models
 The libraries libweft, libweft_llm and librwkv, their headers, and the weft command.
END
package=$folder/weft_${version}_$architecture.deb
dpkg-deb --root-owner-group -Zgzip --build $root "$package" >&2
echo "$package"
