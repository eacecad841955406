#pragma once

#include <functional>
#include <list>
#include <memory>

#include "transfer/connect/dialer.hpp"
#include "transfer/connect/gate.hpp"

namespace baton::transfer {

/// Listens on one transport, and hands on each peer that the gate admits. Under the agent's lock.
class Acceptor final : public Task {
public:
    using Admitted = std::function<void(Visitor, std::unique_ptr<Channel>)>;

    Acceptor(Loop& loop, const ConnectSettings& settings, const Gate& gate, const Transport& transport, Fd socket,
             Admitted admitted);
    ~Acceptor() override;

    bool step() override;

private:
    class Caller;

    Loop& loop_;
    const ConnectSettings& settings_;
    const Gate& gate_;
    const Transport& transport_;
    Fd socket_;
    Watch watch_;
    Admitted admitted_;
    std::list<Caller> callers_;  ///< Oldest first.
    Timer retry_;
};

}  // namespace baton::transfer
