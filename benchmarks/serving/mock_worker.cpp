// Joins a router as a decode worker whose first token is ready at once, and whose others come at a fixed interval.
// Its answer repeats the end of the prompt, so a client decides what it says.
//
//     mock_worker ROUTER_URL CLUSTER_KEY_FILE MODEL.gguf INTERVAL_MS

#include <map>
#include <print>

#include "cluster/link.hpp"
#include "model/vocabulary.hpp"

namespace {

using namespace baton;

/// Streams take turns in this many groups, so that their tokens do not all leave at one moment.
constexpr int groups = 10;

struct Stream {
    std::vector<generation::Token> prompt;
    std::uint32_t left = 0;
};

class MockWorker {
public:
    MockWorker(cluster::EventLoop& loop, const cluster::ClusterKey& key, const http::Url& router, std::string metadata,
               Duration interval)
        : link_(loop, key, router, cluster::join_path,
                {std::bind_front(&MockWorker::on_message, this), [&loop](const Error&) { loop.stop(); }}),
          metadata_(std::move(metadata)),
          interval_(interval),
          alarm_(loop) {
        const scheduling::Capacity capacity{
            .context_tokens = 1 << 20, .kv_tokens = 1 << 24, .parallel = 4096, .chunk_tokens = 64, .piece_tokens = 256};
        link_.send(cluster::Description{.id = "mock", .model_name = "mock", .capacity = capacity});
        if (interval_ > Duration::zero()) tick();
    }

private:
    void on_message(const cluster::Message& message) {
        if (std::holds_alternative<cluster::AskModelMetadata>(message)) link_.send(cluster::ModelMetadata{metadata_});
        if (const auto* generate = std::get_if<cluster::Generate>(&message)) {
            link_.send(cluster::Reply{generate->id, generation::Started{.decode_worker = "mock"}});
            Stream stream{generate->request.prompt, generate->request.max_tokens};
            bool ended = send_token(generate->id, stream);
            while (!ended && interval_ == Duration::zero()) ended = send_token(generate->id, stream);
            if (!ended) streams_[generate->id % groups][generate->id] = std::move(stream);
        }
    }

    /// True if it was the last.
    bool send_token(std::uint64_t id, Stream& stream) {
        --stream.left;
        generation::Generated token{.token = *(stream.prompt.rbegin() + stream.left % stream.prompt.size())};
        if (stream.left == 0) token.finish = generation::Finish::length;
        link_.send(cluster::Reply{id, token});
        return stream.left == 0;
    }

    void tick() {
        std::erase_if(streams_[ticks_++ % groups],
                      [this](auto& stream) { return send_token(stream.first, stream.second); });
        alarm_.set(started_ + ticks_ * interval_ / groups - Clock::now(), [this] { tick(); });
    }

    cluster::Link link_;
    std::string metadata_;
    Duration interval_;
    cluster::Alarm alarm_;
    Time started_ = Clock::now();
    std::int64_t ticks_ = 0;
    std::array<std::map<std::uint64_t, Stream>, groups> streams_;
};

Result<> run(std::span<char*> arguments) {
    if (arguments.size() != 5) return fail(Errc::invalid_argument, "give ROUTER_URL KEY_FILE MODEL.gguf INTERVAL_MS");
    BATON_LET(router, http::parse_url(arguments[1]));
    BATON_LET(key, cluster::load_cluster_key(arguments[2]));
    BATON_LET(metadata, model::read_metadata(arguments[3]));
    cluster::EventLoop loop;
    const MockWorker worker(loop, key, router, metadata, std::chrono::milliseconds(std::stoi(arguments[4])));
    return loop.run();
}

}  // namespace

int main(int argc, char** argv) {
    const auto result = run({argv, argv + argc});
    if (!result) std::println(stderr, "error: {}", result.error().message);
    return result ? 0 : 1;
}
