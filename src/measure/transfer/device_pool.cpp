#include "measure/transfer/device_pool.hpp"

#include "base/error.hpp"

namespace baton::perf {

using namespace transfer;

Result<DevicePool> DevicePool::allocate(std::size_t size) {
    BATON_LET(device, open_device(0));
    BATON_LET(there, device->allocate(size));
    BATON_LET(here, device->pin(size));
    DevicePool pool;
    pool.device_ = device;
    pool.on_device_ = std::move(there);
    pool.on_host_ = std::move(here);
    return pool;
}

Result<> DevicePool::copy(const DriverMemory& to, const DriverMemory& from) const {
    BATON_LET(work, device_->copy(IoList().reset(to.start.get(), to.size), IoList().reset(from.start.get(), from.size),
                                  Copy::staging));
    work->wait();
    BATON_TRY(work->poll());
    return {};
}

}  // namespace baton::perf
