#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cluster/event_loop.hpp"
#include "generation/runner.hpp"

namespace baton::worker {

/// Compiles grammars on a thread of its own, so that neither streams nor links wait for one. I/O thread only.
class GrammarCompiler {
public:
    using Then = std::move_only_function<void(Result<std::shared_ptr<const void>>)>;

    /// Both must outlive this.
    GrammarCompiler(cluster::EventLoop& loop, generation::Runner& runner);
    ~GrammarCompiler();

    /// Calls `then` on the I/O thread with the outcome of Runner::prepare_grammar, unless `wanted` has expired.
    void compile(std::string grammar, std::weak_ptr<void> wanted, Then then);

private:
    struct Thread;

    cluster::EventLoop& loop_;
    generation::Runner& runner_;
    std::unique_ptr<Thread> thread_;  ///< Started by the first grammar.
};

}  // namespace baton::worker
