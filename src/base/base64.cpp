#include "base/base64.hpp"

#include <openssl/evp.h>

namespace baton {
namespace {

/// Runs one of OpenSSL's two coders, and returns the length that it gives.
int convert(decltype(EVP_EncodeBlock) coder, std::string_view from, std::string& to) {
    return coder(reinterpret_cast<unsigned char*>(to.data()), reinterpret_cast<const unsigned char*>(from.data()),
                 static_cast<int>(from.size()));
}

}  // namespace

std::string to_base64(std::string_view bytes) {
    std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
    text.resize(convert(EVP_EncodeBlock, bytes, text));
    return text;
}

std::optional<std::string> from_base64(std::string_view text) {
    std::string bytes(text.size(), '\0');
    const int length = convert(EVP_DecodeBlock, text, bytes);
    const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
    if (length < padding) return std::nullopt;
    bytes.resize(length - padding);
    return bytes;
}

}  // namespace baton
