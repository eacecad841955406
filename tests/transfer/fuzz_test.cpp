// Everything that parses a peer's bytes, fed with seeded damage.

#include "transfer/support/paths.hpp"
#include "transfer/support/raw_caller.hpp"
#include "transfer/support/rig.hpp"

namespace baton::test {
namespace {

using namespace transfer;
using Kind = Operation::Kind;

/// Makes frames that are nearly right, which get further than random bytes do.
class Forger {
public:
    static constexpr std::uint64_t region_bytes = 4 * kib;

    Forger(Dice& dice, Pipe& pipe) : dice_(dice), pipe_(pipe) {}

    void forge_request() {
        const std::uint32_t bytes = dice_.size(region_bytes);
        const std::string targets = extents(bytes);
        const auto count = static_cast<std::uint16_t>(targets.size() / sizeof(Extent));
        switch (dice_.below(9)) {
            case 0: return add(wire::Write{small(), small(), count, 1}, targets, pattern(bytes, bytes));
            case 1: return add(wire::Write{small(), small(), count, 0}, targets + extents(bytes));
            case 2: return add(wire::Read{count}, targets);
            case 3: return add(wire::Put{dice_.awkward(region_bytes), small(), small()}, pattern(dice_.size(16), 1));
            case 4: return add(wire::Notify{small()}, std::string("\7\0\0\0message", 11));
            case 5: return add(wire::Flush{small()});
            case 6: return add(wire::DeviceRead{small()}, selection(bytes));
            case 7: return add(wire::DeviceWrite{small()}, selection(bytes) + selection(bytes));
            default: return forge_sharing();
        }
    }

    /// `bytes` is what the reads in flight have asked for.
    void forge_answer(std::uint32_t bytes) {
        if (dice_.one_in(20)) bytes += small() - 2;
        switch (dice_.below(6)) {
            case 0: add(wire::Data{bytes}, {}, pattern(bytes, 1)); break;
            case 1: add(wire::Data{bytes}, extents(bytes)); break;
            case 2: return add(wire::Outcome{small(), dice_.awkward(0)}, "why\n");
            case 3: return dice_.one_in(10) ? add(wire::DeviceDone{small(), small()}) : add(wire::Fenced{small()});
            default: return forge_sharing();
        }
        add(wire::ReadEnd{dice_.one_in(4) ? small() : 0}, "why\n");
    }

private:
    std::uint32_t small() { return dice_.below(6); }

    std::string extents(std::uint32_t bytes) {
        Extents made;
        for (std::uint32_t length = 0; bytes > 0; bytes -= length) {
            length = dice_.one_in(2) ? bytes : dice_.size(bytes);
            const std::uint64_t room = region_bytes - length;
            made.push_back(
                {dice_.one_in(2) ? 1 : small(), length, dice_.one_in(3) ? dice_.awkward(room) : dice_.below(room + 1)});
        }
        return std::string(wire::bytes_of(made));
    }

    std::string selection(std::uint32_t bytes) { return codec::encode(Selection(Extents{{small(), bytes, 0}})); }

    void forge_sharing() {
        const RegionId region = dice_.one_in(2) ? 1 : small();
        add(wire::Unshare{region});
        if (dice_.one_in(4)) add(wire::DeviceShare{dice_.awkward(0), region_bytes, region});
        const Mapping mapping = must(Mapping::create(dice_.one_in(4) ? dice_.size(region_bytes) : region_bytes,
                                                     dice_.one_in(8) ? Sharing::read_only : Sharing::writable));
        if (!dice_.one_in(20)) pipe_.descriptors.emplace_back(dup(mapping.descriptor()));
        add(wire::Share{region, small() % 2});
    }

    template <class Body>
    void add(const Body& body, const std::string& tail = {}, const std::string& payload = {}) {
        const auto size = static_cast<std::uint32_t>(sizeof body + tail.size());
        const std::string frame = codec::encode(wire::Header{Body::kind, size}) + codec::encode(body) + tail;
        pipe_.bytes += (dice_.one_in(25) ? dice_.damaged(frame) : frame) + payload;
    }

    Dice& dice_;
    Pipe& pipe_;
};

TEST(Fuzz, FramesIntoASessionReachOnlyWhatWasGranted) {
    int written = 0;
    int cut_off = 0;
    for (int seed = 0; seed < 600; ++seed) {
        SCOPED_TRACE(seed);
        Dice dice(seed);
        Rig rig(mib);
        const Guarded open(rig.far, Forger::region_bytes, Access::read_write);
        const Guarded read_only(rig.far, Forger::region_bytes, Access::read);
        const Guarded hidden(rig.far, Forger::region_bytes, Access::none);
        const Guarded anothers(rig.far, Forger::region_bytes, Access::read_write, "another");
        const std::string open_before(text_of(open.bytes()));
        const std::string read_only_before(text_of(read_only.bytes()));
        mark(hidden.bytes());
        mark(anothers.bytes());

        Forger forger(dice, rig.to_session);
        for (int frame = 0; frame < 30 && !rig.session.ended(); ++frame) {
            forger.forge_request();
            if (dice.one_in(30)) rig.session.fence(dice.below(4));
            if (dice.one_in(2)) rig.session.step();
        }
        while (rig.session.step()) {
        }
        ASSERT_TRUE(open.guards_are_intact() && read_only.guards_are_intact());
        ASSERT_TRUE(is_marked(hidden.bytes()) && is_marked(anothers.bytes()));
        ASSERT_EQ(difference(text_of(read_only.bytes()), read_only_before), "");
        ASSERT_FALSE(shows_the_marker(rig.to_remote.bytes));
        written += text_of(open.bytes()) != open_before;
        cut_off += rig.session.ended();
    }
    EXPECT_GT(written, 100) << "the frames are too wrong to get anywhere";
    EXPECT_GT(cut_off, 100) << "the frames are too right";
}

TEST(Fuzz, FramesIntoARemoteReachOnlyWhatItAskedFor) {
    const std::uint32_t size = 1000;
    int done = 0;
    for (int seed = 0; seed < 600; ++seed) {
        SCOPED_TRACE(seed);
        Dice dice(seed);
        Rig rig(mib);
        const Guarded target(rig.near, 3 * size, Access::none);
        const Guarded source(rig.near, size, Access::none);
        const std::string source_before(text_of(source.bytes()));
        mark(target.bytes());

        std::vector<std::shared_ptr<Operation>> operations;
        Forger forger(dice, rig.to_remote);
        for (int frame = 0; frame < 20; ++frame) {
            operations.push_back(rig.post(Kind::read, {{target.all().region, size, size}}, {{1, 0, size}}));
            if (dice.one_in(3)) operations.push_back(rig.post(Kind::write, {source.all()}, {{1, 0, size}}));
            if (dice.one_in(5)) operations.push_back(rig.post(Kind::flush, {}, {}));
            if (dice.one_in(5)) rig.cancel(*operations[dice.below(operations.size())]);
            std::ignore = rig.remote.put(1, dice.awkward(Forger::region_bytes), bytes_of("8 bytes."));
            rig.remote.step();
            forger.forge_answer(size);
            rig.remote.step();
        }
        rig.remote.close({});
        for (const auto& operation : operations) {
            ASSERT_TRUE(operation->ended);
            done += operation->result.has_value();
            ASSERT_FALSE(wire::message_of(operation->result).contains('\n'));
        }
        ASSERT_TRUE(is_marked(target.bytes().first(size)) && is_marked(target.bytes().last(size)));
        ASSERT_TRUE(target.guards_are_intact() && source.guards_are_intact());
        ASSERT_EQ(difference(text_of(source.bytes()), source_before), "");
        ASSERT_FALSE(shows_the_marker(rig.to_session.bytes));
    }
    EXPECT_GT(done, 100) << "the frames are too wrong to get anywhere";
}

TEST(Fuzz, DamagedMetadataAndWelcomesDecodeExactlyOrNotAtAll) {
    const std::string metadata = encode_metadata(
        {"name", 1, {"identity", "key"}, 2, {{"shm", "abc"}, {"tcp", "[::1]:1"}}, {{1, 2, Access::read}, {3, 4}}});
    const std::string welcome = encode_versioned(Welcome{3, "why", 4, true});
    Dice dice(6);
    for (int round = 0; round < 10'000; ++round) {
        const std::string bytes = dice.damaged(round % 2 == 0 ? metadata : welcome);
        if (const auto decoded = decode_metadata(bytes)) {
            ASSERT_EQ(encode_metadata(*decoded), bytes);
            for (const RegionInfo& region : decoded->regions) ASSERT_LE(region.access, Access::put_short);
        }
        if (const auto decoded = decode_versioned<Welcome>(bytes, "greeting")) {
            ASSERT_EQ(encode_versioned(*decoded), bytes);
        }
    }
}

BATON_SUITE_ON(FuzzOnPath, host_paths());

TEST_P(FuzzOnPath, DamagedGreetingsAreAnsweredAndTheAgentGoesOn) {
    const std::string metadata = far->metadata();
    Dice dice(7);
    for (int round = 0; round < 30; ++round) {
        const std::string hello = dice.damaged(encode_versioned(Hello{"raw", 1}));
        if (hello.empty()) continue;
        const auto sent = decode_versioned<Hello>(hello, "greeting");
        EXPECT_EQ(outcome(RawCaller(metadata).greet(hello)), outcome(sent));
    }
    EXPECT_EQ(outcome(RawCaller(metadata).greet(encode_versioned(Hello{std::string(256, 'x')}))), "denied");
    EXPECT_TRUE(works(*peer));
}

}  // namespace
}  // namespace baton::test
