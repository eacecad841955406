// The parts that the transports on UCX and NIXL share, with no library under them.

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>

#include "base/codec.hpp"
#include "transfer/staged/quarantine.hpp"
#include "transfer/staged/stream.hpp"
#include "transfer/support/host.hpp"

namespace baton::test {
namespace {

using namespace transfer;
using staged::Stream;

/// A library that reads a put's source as late as it can, and delivers in any order.
struct Shuffler final : staged::Endpoint {
    struct Parcel {
        std::string note;
        std::size_t from = 0;
        std::size_t to = 0;
        std::size_t length = 0;
    };

    Result<std::string> card() override { return ""; }
    Result<> connect(std::string_view /*card*/) override { return {}; }
    Result<bool> progress() override { return false; }
    Result<> tell(std::string_view note) override { return put(0, 0, 0, note); }
    Result<> put(std::size_t from, std::size_t to, std::size_t length, std::string_view note) override {
        parcels.push_back({std::string(note), from, to, length});
        return {};
    }

    void deliver_one(Shuffler& peer, Dice& dice) {
        if (parcels.empty()) return;
        std::swap(parcels[dice.below(parcels.size())], parcels.back());
        const Parcel& parcel = parcels.back();
        staging.copy(&peer.staging[parcel.to], parcel.length, parcel.from);
        must(peer.stream.hear(parcel.note));
        parcels.pop_back();
    }

    std::string staging = std::string(Stream::staging_bytes, '\0');
    Stream stream{staging};
    std::vector<Parcel> parcels;
};

TEST(Staged, BytesArriveInOrderHoweverSlicesOvertakeEachOther) {
    for (const std::size_t longest : {8 * kib, 4 * mib}) {
        Dice dice(longest);
        Shuffler writer;
        Shuffler reader;
        const std::string sent = pattern(5 * mib, longest);
        std::string received(sent.size(), '\0');
        std::size_t written = 0;
        std::size_t read = 0;
        IoList list;
        for (int step = 0; read < sent.size(); ++step) {
            ASSERT_LT(step, 1'000'000) << "it is stuck";
            const std::size_t offered = std::min(dice.size(longest), sent.size() - written);
            must(writer.stream.send(writer, list.reset(&sent[written], offered)));
            written += offered - list.bytes();
            if (dice.one_in(2)) writer.deliver_one(reader, dice);
            list.reset(&received[read], std::min(dice.size(longest), sent.size() - read));
            read += reader.stream.receive(list, Stores::cached);
            must(reader.stream.report(reader));
            if (dice.one_in(4)) reader.deliver_one(writer, dice);
            ASSERT_LE(writer.parcels.size(), Stream::max_slices_in_flight);
        }
        EXPECT_EQ(difference(received, sent), "");
    }
}

TEST(Fuzz, NotesReachOnlyTheIncomingRing) {
    Dice dice(9);
    std::vector<char> memory(Stream::staging_bytes + kib, 'g');
    int accepted = 0;
    for (int round = 0; round < 2000; ++round) {
        Stream stream({memory.data(), Stream::staging_bytes});
        for (bool fine = true; fine; accepted += fine) {
            const std::string bytes(dice.below(64), 'x');
            const Stream::Note note{dice.awkward(Stream::ring_bytes),
                                    dice.one_in(4) ? dice.awkward(Stream::ring_bytes) : bytes.size()};
            const std::string whole = codec::encode(note) + bytes;
            fine = stream.hear(dice.one_in(8) ? dice.damaged(whole) : whole).has_value();
        }
    }
    EXPECT_GT(accepted, 100);
    const std::string_view after(memory.data(), memory.size());
    EXPECT_GE(after.find_first_not_of('g'), Stream::ring_bytes);
    EXPECT_LT(after.find_last_not_of('g'), Stream::staging_bytes);
}

TEST(Staged, MemoryIsKeptUntilThePeerHasClosedToo) {
    const auto end_connection = [](const staged::Exposed& memory) {
        std::array<int, 2> ends{};
        EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
        staged::quarantine(Fd(ends[0]), memory);
        return Fd(ends[1]);
    };
    const auto memory = std::make_shared<int>();
    Fd peer = end_connection({memory});
    char byte = 0;
    EXPECT_EQ(recv(peer.get(), &byte, 1, MSG_DONTWAIT), 0) << "the peer hears of the end";
    end_connection({});
    EXPECT_EQ(memory.use_count(), 2);
    peer = {};
    end_connection({});
    EXPECT_EQ(memory.use_count(), 1);
}

}  // namespace
}  // namespace baton::test
