#include "base/address.hpp"

#include <gtest/gtest.h>

namespace baton {
namespace {

std::string resolved(std::string_view text) {
    const auto addresses = Address::resolve(text, 7);
    return addresses ? addresses->front().to_string() : "refused";
}

TEST(Address, TakesAPortOrTheDefault) {
    EXPECT_EQ(resolved("127.0.0.1"), "127.0.0.1:7");
    EXPECT_EQ(resolved("127.0.0.1:65535"), "127.0.0.1:65535");
    EXPECT_EQ(resolved("::1"), "[::1]:7");
    EXPECT_EQ(resolved("[::1]"), "[::1]:7");
    EXPECT_EQ(resolved("[::1]:80"), "[::1]:80");
}

TEST(Address, ParsesOnlyNumbersWithAValidPort) {
    for (const char* text : {"", ":", "localhost:1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", "[::1]:8x"}) {
        EXPECT_FALSE(Address::parse(text)) << text;
    }
}

// Whether a connection is encrypted rests on this.
TEST(Address, KnowsLoopbackInBothFamilies) {
    for (const char* text : {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"}) {
        EXPECT_TRUE(Address::parse(text).value().is_loopback()) << text;
    }
    for (const char* text : {"0.0.0.0", "192.0.2.127", "::", "2001:db8::1", "::ffff:192.0.2.1", "2001:db8::7f00:1"}) {
        EXPECT_FALSE(Address::parse(text).value().is_loopback()) << text;
    }
    EXPECT_FALSE(Address::of_peer(-1).is_loopback());
}

TEST(Address, WildcardIsReachableAtEachInterfaceWithLoopbackLast) {
    const auto addresses = Address::parse("0.0.0.0:9").value().reachable_at();
    ASSERT_FALSE(addresses.empty());
    EXPECT_TRUE(addresses.back().is_loopback());
    for (const Address& address : addresses) EXPECT_TRUE(!address.is_wildcard() && address.port() == 9);
}

}  // namespace
}  // namespace baton
