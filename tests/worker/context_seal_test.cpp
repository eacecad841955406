#include "worker/context_seal.hpp"

#include <gmock/gmock.h>

namespace baton::worker {
namespace {

using namespace std::chrono_literals;

TEST(ContextSeal, AStateOpensUntilAMinuteAfterItsExpiry) {
    const ContextSeal seal({.secret = "cluster"}, "api");
    const std::string prompt = seal.digest({.prompt = {1, 2, 3}});
    const cluster::PrefillAddress address{"reader", "http://127.0.0.1:1", 7};

    const auto late = seal.open(seal.seal(address, prompt, -30s), prompt);
    ASSERT_TRUE(late) << late.error().message;
    EXPECT_EQ(late->context, 7);

    const auto too_late = seal.open(seal.seal(address, prompt, -62s), prompt);
    ASSERT_FALSE(too_late);
    EXPECT_THAT(too_late.error().message, testing::HasSubstr("has expired"));
}

}  // namespace
}  // namespace baton::worker
