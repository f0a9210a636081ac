#include "base/text_decoder.h"

namespace purlin {
namespace {

void EscapeAndNote(const void* has_escaped, UConverterToUnicodeArgs* args, const char* bytes,
                   int32_t size, UConverterCallbackReason reason, UErrorCode* error) {
  if (reason <= UCNV_IRREGULAR) *static_cast<bool*>(const_cast<void*>(has_escaped)) = true;
  UCNV_TO_U_CALLBACK_ESCAPE(UCNV_ESCAPE_C, args, bytes, size, reason, error);
}

}  // namespace

TextDecoder::TextDecoder(const char* encoding) {
  UErrorCode error = U_ZERO_ERROR;
  from_.adoptInstead(ucnv_open(encoding, &error));
  to_.adoptInstead(ucnv_open("UTF-8", &error));
  ucnv_setToUCallBack(from_.getAlias(), EscapeAndNote, &has_escaped_, nullptr, nullptr, &error);
}

std::string TextDecoder::Decode(std::string_view piece, bool is_last) {
  std::string text;
  std::array<char, 4096> buffer;
  const char* next = piece.empty() ? "" : piece.data();
  const char* const end = next + piece.size();
  for (UErrorCode error = U_BUFFER_OVERFLOW_ERROR; error == U_BUFFER_OVERFLOW_ERROR;) {
    error = U_ZERO_ERROR;
    char* written = buffer.data();
    ucnv_convertEx(to_.getAlias(), from_.getAlias(), &written, written + buffer.size(), &next, end,
                   pivot_.data(), &pivot_read_, &pivot_written_, pivot_.data() + pivot_.size(),
                   /*reset=*/false, is_last, &error);
    text.append(buffer.data(), written);
  }
  return text;
}

}  // namespace purlin
