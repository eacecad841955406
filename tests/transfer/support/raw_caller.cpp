#include "transfer/support/raw_caller.hpp"

#include "transfer/link/frame_reader.hpp"
#include "transfer/support/host.hpp"

namespace baton::test {

using namespace transfer;

RawCaller::RawCaller(const std::string& metadata)
    : metadata_(must(decode_metadata(metadata))),
      transport_(must(choose_transports({metadata_.endpoints.at(0).transport})).transports.front()),
      tls_(std::make_unique<TlsChannel>(must(transport_->dial(metadata_.endpoints[0].address)),
                                        psk_tls::new_client(metadata_.credential))) {
    eventually([&] { return must(tls_->shake_hands()); });
}

Result<Welcome> RawCaller::greet(std::string_view hello) {
    IoList list;
    tls_->send(list.reset(hello.data(), hello.size()));
    Result<std::string_view> record;
    eventually([&] { return !(record = tls_->receive_record()) || !record->empty(); });
    BATON_TRY(record);
    BATON_LET(welcome, decode_versioned<Welcome>(*record, "greeting"));
    BATON_TRY(wire::result_of(welcome.status, welcome.message));
    channel_ = welcome.encrypted ? std::move(tls_) : must(transport_->open(std::move(tls_), Side::dialer));
    return welcome;
}

Result<> RawCaller::exchange(FrameWriter& frames) {
    FrameReader reader;
    std::optional<wire::Frame> answer;
    Result<std::size_t> received;
    eventually([&] {
        channel_->on_signal();
        frames.send(*channel_);
        return !(received = reader.receive(*channel_)) || (answer = reader.next());
    });
    BATON_TRY(received);
    std::string_view body = answer.value().body;
    if (answer->kind == wire::Kind::outcome) return wire::result_of(codec::take<wire::Outcome>(body)->status, {});
    if (answer->kind == wire::Kind::read_end) return wire::result_of(codec::take<wire::ReadEnd>(body)->status, {});
    return {};
}

}  // namespace baton::test
