#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>

#include "cluster/front.hpp"
#include "cluster/link.hpp"
#include "generation/sinks.hpp"
#include "scheduling/placement.hpp"

namespace baton::router {

/// Sends each request to the workers that have joined, and relays their tokens. I/O thread only.
class Router final : public generation::Generator {
public:
    /// What the workers serve. It changes only while there are none.
    struct Model {
        std::string name;
        std::string metadata;
        std::uint32_t context_tokens = 0;
    };

    /// `on_model` is called when the model becomes known, and when its context limit changes.
    Router(cluster::EventLoop& loop, const cluster::ClusterKey& key, scheduling::Placement placement,
           std::function<void(const Model&)> on_model);

    /// Takes a worker's connection. It joins once it has proved the key and matches the others.
    void accept(const cluster::Caller& caller);

    generation::Ticket generate(generation::Request request, generation::Sink sink) override;

    using LayoutHandler = std::move_only_function<void(Result<generation::ImageLayout>)>;
    /// Asks a worker. `done` may be called from inside this call.
    void lay_out_image(generation::ImageSize size, LayoutHandler done);

    [[nodiscard]] bool can_decode() const;
    [[nodiscard]] std::vector<const cluster::Description*> workers() const;

private:
    using WorkerId = scheduling::WorkerId;
    using RequestId = scheduling::RequestId;

    struct Member {
        std::optional<cluster::Link> link;
        std::optional<cluster::Description> description;
        std::unordered_map<RequestId, LayoutHandler> layouts;  ///< That it has been asked for.
    };

    void on_message(WorkerId id, cluster::Message message);
    void admit(WorkerId id, cluster::Description description);
    void remove(WorkerId id, const Error& error);
    void update_model();
    void tell_decoder(RequestId id, const cluster::Message& message);
    void on_reply(RequestId id, generation::Event event);

    cluster::EventLoop& loop_;
    const cluster::ClusterKey& key_;
    scheduling::Placement placement_;
    std::function<void(const Model&)> on_model_;
    generation::Fingerprint fingerprint_;
    Model model_;

    std::map<WorkerId, Member> members_;
    std::unordered_map<std::string, WorkerId> id_of_;
    WorkerId last_worker_ = 0;
    generation::Sinks sinks_;
    std::unordered_map<RequestId, WorkerId> decoder_of_;
    RequestId last_request_ = 0;
    std::shared_ptr<void> alive_ = std::make_shared<char>();
};

}  // namespace baton::router
