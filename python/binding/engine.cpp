#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "baton/agent.hpp"
#include "baton/capabilities.hpp"
#include "binding/interpreter.hpp"
#include "binding/module.hpp"
#include "binding/pin.hpp"
#include "binding/spans.hpp"

namespace baton::python {
namespace {

using BoundAgent = Handle<Agent>;
using BoundPeer = Handle<Peer>;

struct BoundRegion {
    std::optional<Pin> pin;  ///< First, so that the region is deregistered before its memory is let go.
    Handle<Region> region;

    [[nodiscard]] bool read_only() const { return pin && pin->read_only(); }
};

/// Python drops an object without a word, so that must not cancel a transfer.
struct BoundTransfer : Handle<Transfer> {
    using Handle::Handle;
    BoundTransfer(BoundTransfer&&) noexcept = default;
    ~BoundTransfer() {
        if (usable()) std::move(get()).detach();
    }
};

nb::bytes to_python(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// False while there is no outcome; true if it is done; otherwise raises.
bool is_done(std::optional<Result<>> outcome) {
    if (outcome) value_or_raise(std::move(*outcome));
    return outcome.has_value();
}

nb::object view(nb::pointer_and_handle<BoundRegion> self) {
    if (is_device_region(self.p->region.get().id())) {
        raise(
            fail(Errc::invalid_argument, "a region of device memory has no view; use the tensor that was registered"));
    }
    const std::span<std::byte> bytes = self.p->region.get().bytes();
    const auto as = [&]<class Byte>() -> nb::object {
        return nb::ndarray<nb::array_api, Byte>(bytes.data(), {bytes.size()}, self.h).cast();
    };
    return self.p->read_only() ? as.operator()<const std::uint8_t>() : as.operator()<std::uint8_t>();
}

void bind_region(nb::module_& module) {
    nb::class_<BoundRegion>(module, "Region")
        .def_prop_ro("id", [](const BoundRegion& self) { return self.region.get().id(); })
        .def_prop_ro("size", [](const BoundRegion& self) { return self.region.get().bytes().size(); })
        .def_prop_ro("read_only", &BoundRegion::read_only)
        .def("view", view)
        .def("deregister",
             [](const BoundRegion& self) { self.region.call([](Region& region) { region.deregister(); }); });
}

nb::tuple telemetry(const BoundTransfer& self) {
    const Telemetry seen = self.call([](Transfer& transfer) { return transfer.telemetry(); });
    const auto moment = [](Time time) {
        return time == Time{} ? nb::none() : nb::cast(seconds(time.time_since_epoch()));
    };
    return nb::make_tuple(to_text(seen.transport), to_text(seen.path), seen.bytes, seen.spans, moment(seen.posted),
                          moment(seen.started), moment(seen.ended), to_text(seen.fallback));
}

/// Does none of the agent's work, and gives up the GIL only once.
std::vector<bool> have_ended(const nb::tuple& handles) {
    std::vector<const Transfer*> transfers;
    for (const nb::handle handle : handles) transfers.push_back(&nb::cast<const BoundTransfer&>(handle).get());
    return without_gil([&] {
        std::vector<bool> ended;
        ended.reserve(transfers.size());
        for (const Transfer* transfer : transfers) ended.push_back(transfer->telemetry().ended != Time{});
        return ended;
    });
}

void bind_transfer(nb::module_& module) {
    nb::class_<BoundTransfer>(module, "Transfer")
        .def("poll",
             [](const BoundTransfer& self) { return is_done(self.call([](Transfer& it) { return it.poll(); })); })
        .def("wait_for",
             [](const BoundTransfer& self, double timeout) {
                 return is_done(self.call([limit = to_duration(timeout)](Transfer& it) { return it.wait_for(limit); }));
             })
        .def("cancel", [](const BoundTransfer& self) { self.call([](Transfer& it) { it.cancel(); }); })
        .def("telemetry", telemetry);
    module.def("have_ended", have_ended);
}

template <Transfer (Peer::*Post)(SpanList, SpanList, TransferOptions)>
BoundTransfer post(const BoundPeer& self, const BoundList& local, const BoundList& remote, double timeout,
                   nb::handle notification, After::Kind after, std::uintptr_t handle) {
    TransferOptions options{.timeout = to_duration(timeout), .after = {after, std::bit_cast<void*>(handle)}};
    if (!notification.is_none()) options.notification = to_bytes(notification);
    return BoundTransfer(
        self.call([&](Peer& peer) { return (peer.*Post)(local.list, remote.list, std::move(options)); }));
}

BoundTransfer flush(const BoundPeer& self, double timeout) {
    return BoundTransfer(
        self.call([limit = to_duration(timeout)](Peer& peer) { return peer.flush({.timeout = limit}); }));
}

void update(const BoundPeer& self, nb::handle metadata) {
    value_or_raise(self.call([bytes = to_bytes(metadata)](Peer& peer) { return peer.update(bytes); }));
}

void notify(const BoundPeer& self, nb::handle message) {
    value_or_raise(self.call([bytes = to_bytes(message)](Peer& peer) { return peer.notify(bytes); }));
}

void put_short(const BoundPeer& self, RegionId region, std::uint64_t offset, nb::handle data) {
    const std::string bytes = to_bytes(data);
    value_or_raise(
        self.call([&](Peer& peer) { return peer.put_short(region, offset, std::as_bytes(std::span(bytes))); }));
}

nb::list regions(const BoundPeer& self) {
    nb::list all;
    for (const RegionInfo& info : self.call([](Peer& peer) { return peer.regions(); })) {
        all.append(nb::make_tuple(info.id, info.size, info.access));
    }
    return all;
}

void bind_peer(nb::module_& module) {
    const auto bind_post = [](auto& type, const char* name, auto function) {
        type.def(name, function, nb::arg("local"), nb::arg("remote"), nb::arg("timeout"),
                 nb::arg("notification").none(), nb::arg("after"), nb::arg("handle"));
    };
    nb::class_<BoundPeer> type(module, "Peer");
    bind_post(type, "read", post<&Peer::read>);
    bind_post(type, "write", post<&Peer::write>);
    type.def("name", [](const BoundPeer& self) { return to_text(self.call([](Peer& peer) { return peer.name(); })); })
        .def("regions", regions)
        .def("update", update)
        .def("notify", notify)
        .def("put_short", put_short)
        .def("flush", flush);
}

void create(BoundAgent* self, nb::handle name, std::string host, std::uint16_t port, std::vector<std::string> advertise,
            std::vector<std::string> transports, Encryption encryption) {
    AgentOptions options{to_bytes(name),       std::move(host),       port,
                         std::move(advertise), std::move(transports), encryption};
    new (self) BoundAgent(value_or_raise(without_gil([&] { return Agent::create(std::move(options)); })));
}

BoundRegion register_memory(const BoundAgent& self, nb::handle memory, Access access, nb::handle peer,
                            Exposure exposure) {
    Pin pin(memory);
    if (pin.read_only() && access != Access::none && access != Access::read) {
        raise(fail(Errc::invalid_argument, "this {} is read-only, so its access can only be \"none\" or \"read\"",
                   nb::inst_name(memory).c_str()));
    }
    auto region = self.call([&, name = to_bytes(peer)](Agent& agent) {
        return pin.device() ? agent.register_device_memory(pin.bytes(), access, name, exposure)
                            : agent.register_memory(pin.bytes(), access, name);
    });
    return {std::move(pin), Handle(value_or_raise(std::move(region)))};
}

BoundRegion register_device_address(const BoundAgent& self, std::uintptr_t address, std::size_t size, Access access,
                                    nb::handle peer, Exposure exposure) {
    auto region = self.call([&, name = to_bytes(peer)](Agent& agent) {
        return agent.register_device_memory({std::bit_cast<std::byte*>(address), size}, access, name, exposure);
    });
    return {std::nullopt, Handle(value_or_raise(std::move(region)))};
}

BoundRegion allocate(const BoundAgent& self, std::size_t size, Access access, nb::handle peer) {
    auto region = self.call([&, name = to_bytes(peer)](Agent& agent) { return agent.allocate(size, access, name); });
    return {std::nullopt, Handle(value_or_raise(std::move(region)))};
}

nb::bytes metadata(const BoundAgent& self, nb::handle peer) {
    return to_python(self.call([name = to_bytes(peer)](Agent& agent) { return agent.metadata(name); }));
}

BoundPeer connect(const BoundAgent& self, nb::handle metadata) {
    return BoundPeer(
        value_or_raise(self.call([bytes = to_bytes(metadata)](Agent& agent) { return agent.connect(bytes); })));
}

template <void (Agent::*Action)(const std::string&)>
void against(const BoundAgent& self, nb::handle peer) {
    self.call([name = to_bytes(peer)](Agent& agent) { (agent.*Action)(name); });
}

nb::list receive(const BoundAgent& self, double timeout) {
    std::vector<std::pair<std::string, std::string>> arrived;
    value_or_raise(self.call([&, limit = to_duration(timeout)](Agent& agent) {
        return agent.receive([&](const Notification& one) { arrived.emplace_back(one.peer, one.message); }, limit);
    }));
    nb::list all;
    for (const auto& [peer, message] : arrived) all.append(nb::make_tuple(to_text(peer), to_python(message)));
    return all;
}

void bind_agent(nb::module_& module) {
    nb::class_<BoundAgent>(module, "Agent")
        .def("__init__", create)
        .def_prop_ro("name", [](const BoundAgent& self) { return to_text(self.get().name()); })
        .def_prop_ro("usable", &BoundAgent::usable)
        .def("register_memory", register_memory)
        .def("register_device_address", register_device_address)
        .def("allocate", allocate)
        .def("metadata", metadata)
        .def("connect", connect)
        .def("fence", against<&Agent::fence>)
        .def("revoke", against<&Agent::revoke>)
        .def("receive", receive)
        .def("progress", [](const BoundAgent& self) { self.call([](Agent& agent) { agent.progress(); }); })
        .def("descriptor", [](const BoundAgent& self) { return self.call([](Agent& it) { return it.descriptor(); }); })
        .def("shutdown", [](const BoundAgent& self) { self.call([](Agent& agent) { agent.shutdown(); }); });

    module.def("capabilities_of", [](const std::string& transport) {
        const auto [confidential, guarded, fences_puts] = value_or_raise(capabilities_of(transport));
        return nb::make_tuple(confidential, guarded, fences_puts);
    });
    module.def("probe_transports", [] {
        nb::list all;
        for (const TransportStatus& status : without_gil(probe_transports)) {
            all.append(nb::make_tuple(to_text(status.name), status.available, to_text(status.reason)));
        }
        return all;
    });
}

}  // namespace

void bind_engine(nb::module_& module) {
    nb::enum_<Access>(module, "Access")
        .value("none", Access::none)
        .value("read", Access::read)
        .value("write", Access::write)
        .value("read_write", Access::read_write)
        .value("put_short", Access::put_short);
    nb::enum_<Encryption>(module, "Encryption")
        .value("between_hosts", Encryption::between_hosts)
        .value("always", Encryption::always)
        .value("never", Encryption::never);
    nb::enum_<Exposure>(module, "Exposure")
        .value("region", Exposure::region)
        .value("allocation", Exposure::allocation)
        .value("none", Exposure::none);
    nb::enum_<After::Kind>(module, "After")
        .value("default_stream", After::Kind::default_stream)
        .value("stream", After::Kind::stream)
        .value("event", After::Kind::event)
        .value("nothing", After::Kind::nothing);
    bind_region(module);
    bind_transfer(module);
    bind_peer(module);
    bind_agent(module);
}

}  // namespace baton::python
