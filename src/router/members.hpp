#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "cluster/link.hpp"
#include "scheduling/placement.hpp"

namespace baton::router {

using scheduling::WorkerId;

/// A router's links to its workers, which it keeps `placement` told of. A worker is a member once it has proved the
/// key and matches the others. I/O thread only.
class Members {
public:
    /// What the workers serve. It changes only while there are none.
    struct Model {
        std::string name;
        std::string metadata;
        std::uint32_t context_tokens = 0;
    };

    struct Handlers {
        /// The model has become known, or its context limit has changed.
        std::function<void(const Model&)> on_model;
        /// What was tokenised for the earlier workers means nothing to the new ones.
        std::function<void()> on_replaced;
        std::function<void(cluster::Reply)> on_reply;
        /// It will finish none of its requests. `planned` if it had been draining.
        std::function<void(WorkerId, const std::string& reason, bool planned)> on_lost;
        /// Some worker may have come to take requests, or ceased to.
        std::function<void()> on_change;
    };

    Members(cluster::EventLoop& loop, const cluster::ClusterKey& key, scheduling::Placement& placement,
            Handlers handlers);

    /// Takes the connection of a worker that wants to join.
    void accept(const cluster::Caller& caller);

    /// Dials these workers, and again whenever one is lost. One that is no longer listed finishes its requests first.
    void keep_linked(const std::set<std::string>& urls);
    /// Whether the worker at this listed URL is linked, and not about to leave.
    [[nodiscard]] bool is_in_service(const std::string& url) const;

    /// Nothing happens if it has left.
    void send(WorkerId id, const cluster::Message& message);
    [[nodiscard]] const cluster::Description& description(WorkerId id) const;

    using LayoutHandler = std::move_only_function<void(Result<generation::ImageLayout>)>;
    /// Asks a worker. `done` may be called from inside this call.
    void lay_out_image(generation::ImageSize size, LayoutHandler done);

    [[nodiscard]] bool can_decode() const;
    [[nodiscard]] std::vector<const cluster::Description*> workers() const;

private:
    struct Layout {
        generation::ImageSize size;
        LayoutHandler done;
    };
    struct Member {
        std::optional<cluster::Link> link;
        std::optional<cluster::Description> description;
        std::string dialed;  ///< The URL, if this end dialed.
        bool is_shared = false;
        std::unordered_map<std::uint64_t, Layout> layouts;  ///< That it has been asked for.
    };
    struct Listed {
        std::string worker;   ///< The id that last answered there.
        std::string trouble;  ///< What was last logged of it.
        Time next_dial;
    };

    cluster::Link::Handlers handlers_for(WorkerId id);
    void tend_listed();
    void note_trouble(const std::string& url, const std::string& trouble, Duration pause);
    void on_message(WorkerId id, cluster::Message message);
    void admit(WorkerId id, cluster::Description description);
    void refuse(WorkerId id, const cluster::Description& description, const Error& error);
    void set_standing(WorkerId id, const cluster::Standing& standing);
    void remove(WorkerId id, const Error& error);
    void update();
    [[nodiscard]] bool is_open(const Member& member) const;

    cluster::EventLoop& loop_;
    const cluster::ClusterKey& key_;
    scheduling::Placement& placement_;
    Handlers handlers_;
    generation::Fingerprint fingerprint_;
    Model model_;

    std::map<WorkerId, Member> members_;
    std::unordered_map<std::string, WorkerId> id_of_;
    WorkerId last_worker_ = 0;
    std::uint64_t last_layout_ = 0;
    std::map<std::string, Listed> listed_;
    cluster::Alarm tending_;
};

}  // namespace baton::router
