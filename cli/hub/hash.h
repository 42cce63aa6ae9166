// Checks a download against the hash that the hub gives as its ETag.
#pragma once

#include <string>
#include <string_view>

namespace weft {

// That is SHA-256 for a large file, and Git's SHA-1 of a blob for a small one. An ETag of any other
// form, as from a plain web server, says nothing about the contents and so matches any.
bool MatchesEtag(std::string_view contents, const std::string& etag);

}  // namespace weft
