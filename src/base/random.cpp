#include "base/random.hpp"

#include <openssl/rand.h>

#include <boost/algorithm/hex.hpp>
#include <cstring>
#include <iterator>

#include "base/error.hpp"

namespace baton {

std::string random_bytes(std::size_t count) {
    std::string bytes(count, '\0');
    check(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), static_cast<int>(count)) == 1,
          "the system has randomness");
    return bytes;
}

std::uint64_t random_u64() {
    std::uint64_t value = 0;
    std::memcpy(&value, random_bytes(sizeof value).data(), sizeof value);
    return value;
}

std::string random_id() { return to_hex(random_bytes(8)); }

std::string to_hex(std::string_view bytes) {
    std::string text;
    boost::algorithm::hex_lower(bytes, std::back_inserter(text));
    return text;
}

}  // namespace baton
