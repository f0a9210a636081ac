#pragma once

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <string>
#include <string_view>

namespace purlin {

// As the value of a parameter in a link. A colon stays, so that "job:NAME" is easy to read.
inline std::string ForUrl(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars + ':');
}

}  // namespace purlin
