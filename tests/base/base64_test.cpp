#include "base/base64.hpp"

#include <gtest/gtest.h>

#include "base/random.hpp"

namespace baton {
namespace {

TEST(Base64, EveryLengthComesBack) {
    EXPECT_EQ(to_base64("fooba"), "Zm9vYmE=");
    for (std::size_t length = 0; length < 100; ++length) {
        const std::string bytes = random_bytes(length);
        EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
    }
}

TEST(Base64, OtherTextIsRefused) {
    for (const char* text : {"=", "Zm9", "Zm9*"}) EXPECT_FALSE(from_base64(text)) << text;
}

}  // namespace
}  // namespace baton
