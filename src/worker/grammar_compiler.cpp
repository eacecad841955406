#include "worker/grammar_compiler.hpp"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>

namespace baton::worker {

struct GrammarCompiler::Thread {
    boost::asio::thread_pool pool{1};
};

GrammarCompiler::GrammarCompiler(cluster::EventLoop& loop, generation::Runner& runner) : loop_(loop), runner_(runner) {}

GrammarCompiler::~GrammarCompiler() = default;

void GrammarCompiler::compile(std::string grammar, std::weak_ptr<void> wanted, Then then) {
    if (!thread_) thread_ = std::make_unique<Thread>();
    boost::asio::post(thread_->pool, [this, grammar = std::move(grammar), wanted = std::move(wanted),
                                      then = std::move(then)]() mutable {
        if (wanted.expired()) return;
        loop_.post(wanted, [then = std::move(then), compiled = runner_.prepare_grammar(grammar)]() mutable {
            then(std::move(compiled));
        });
    });
}

}  // namespace baton::worker
