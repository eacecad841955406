#include <gmock/gmock.h>

#include <random>

#include "base/base64.hpp"
#include "cluster/discovery/etcd_client.hpp"
#include "cluster/discovery/etcd_entries.hpp"

namespace baton::cluster {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr std::string_view url = "http://127.0.0.1:8001";

/// Replaces a few bytes with a few of JSON's.
std::string damaged(std::string text, std::mt19937& random) {
    constexpr std::string_view alphabet = "{}[]\":,\\=-0 an\xff";
    const std::size_t at = random() % text.size();
    const std::size_t removed = random() % 4;
    const std::size_t added = random() % 3;
    return text.replace(at, removed, added, alphabet[random() % alphabet.size()]);
}

TEST(EtcdReply, ALeaseIsReadWrappedOrNotAndOneThatIsGoneHasNoTime) {
    const auto granted = parse_etcd_reply({.body = R"({"header":{},"ID":"7587854962136412345","TTL":"10"})"});
    EXPECT_EQ(granted->lease, 7587854962136412345);
    EXPECT_EQ(granted->seconds_to_live, 10);
    EXPECT_EQ(parse_etcd_reply({.body = R"({"result":{"header":{},"ID":"7","TTL":"5"}})"})->seconds_to_live, 5);
    EXPECT_EQ(parse_etcd_reply({.body = R"({"result":{"header":{},"ID":"7"}})"})->seconds_to_live, 0);
}

TEST(EtcdReply, NoErrorPassesForAnEmptyList) {
    const auto message = [](unsigned status, std::string body) {
        const auto reply = parse_etcd_reply({status, std::move(body)});
        return reply ? "" : reply.error().message;
    };
    EXPECT_EQ(message(503, R"({"error":"no leader","message":"no\nleader","code":14})"), "no?leader");
    EXPECT_EQ(message(200, R"({"error":{"grpc_code":14,"message":"closing"}})"), "closing");
    for (const char* body : {"", "{}", "[]", "<html>"}) EXPECT_THAT(message(200, body), HasSubstr("not as etcd"));
    EXPECT_THAT(message(200, std::string(100'000, '[')), HasSubstr("not as etcd"));
    EXPECT_THAT(message(200, std::string(5 << 20, ' ') + R"({"header":{}})"), HasSubstr("longer than"));
}

TEST(EtcdEntries, HoldOnlyForTheirKeyAndCluster) {
    const std::string value = EtcdEntries({"secret"}, "a").value_for(url);
    EXPECT_EQ(EtcdEntries({"secret"}, "a").url_in(value), url);
    EXPECT_FALSE(EtcdEntries({"secret"}, "b").url_in(value));
    EXPECT_FALSE(EtcdEntries({"another"}, "a").url_in(value));
    EXPECT_FALSE(EtcdEntries({"secret"}, "a").url_in(url));
    EXPECT_FALSE(EtcdEntries({"secret"}, "a").url_in(""));
}

TEST(EtcdEntries, NoDamagedListGivesAnotherUrl) {
    const EtcdEntries entries({"secret"}, "a");
    const auto list = [](std::string_view value) {
        return R"({"header":{"revision":"2"},"kvs":[{"key":"YQ==","value":")" + to_base64(value) + R"("}],"ID":"1"})";
    };
    const std::string value = entries.value_for(url);
    ASSERT_THAT(parse_etcd_reply({.body = list(value)})->values, ElementsAre(value));

    std::mt19937 random(1);
    int refused = 0;
    for (int round = 0; round < 20'000; ++round) {
        const std::string body = round % 2 == 0 ? damaged(list(value), random) : list(damaged(value, random));
        for (const std::string& found : parse_etcd_reply({.body = body}).value_or(EtcdReply()).values) {
            ASSERT_EQ(entries.url_in(found).has_value(), found == value);
            refused += found == value ? 0 : 1;
        }
    }
    EXPECT_GT(refused, 5000);
}

}  // namespace
}  // namespace baton::cluster
