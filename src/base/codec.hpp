#pragma once

#include <bit>
#include <boost/pfr/core.hpp>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

/// Binary encoding of plain structs, field by field in declaration order and without padding. Numbers are
/// little-endian. A string or vector is a 32-bit count and its items; an optional is one byte and maybe its value; a
/// variant is one byte of index and its value.
namespace baton::codec {

static_assert(std::endian::native == std::endian::little);

namespace detail {

template <class T, template <class...> class Template>
constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
concept Number = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && !std::is_same_v<T, bool>;

template <class T>
concept Sequence = is_a<T, std::vector> || std::is_same_v<T, std::string>;

template <class T>
void put(std::string& out, const T& value) {
    if constexpr (Number<T> || std::is_same_v<T, bool>) {
        out.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (Sequence<T>) {
        put(out, static_cast<std::uint32_t>(value.size()));
        if constexpr (Number<typename T::value_type>) {
            out.append(reinterpret_cast<const char*>(value.data()), value.size() * sizeof(typename T::value_type));
        } else {
            for (const auto& item : value) put(out, item);
        }
    } else if constexpr (is_a<T, std::optional>) {
        put(out, value.has_value());
        if (value) put(out, *value);
    } else if constexpr (is_a<T, std::variant>) {
        put(out, static_cast<std::uint8_t>(value.index()));
        std::visit([&](const auto& held) { put(out, held); }, value);
    } else {
        boost::pfr::for_each_field(value, [&](const auto& field) { put(out, field); });
    }
}

inline bool take_bytes(std::string_view& in, void* to, std::size_t count) {
    if (in.size() < count) return false;
    if (count > 0) std::memcpy(to, in.data(), count);
    in.remove_prefix(count);
    return true;
}

template <class T>
bool take(std::string_view& in, T& value) {
    if constexpr (Number<T>) {
        return take_bytes(in, &value, sizeof value);
    } else if constexpr (std::is_same_v<T, bool>) {
        std::uint8_t byte = 0;
        if (!take(in, byte) || byte > 1) return false;
        value = byte == 1;
        return true;
    } else if constexpr (Sequence<T>) {
        using Item = typename T::value_type;
        std::uint32_t count = 0;
        if (!take(in, count)) return false;
        // Memory is only taken for items that the input holds, whatever its count claims.
        if constexpr (Number<Item>) {
            if (count > in.size() / sizeof(Item)) return false;
            value.resize(count);
            return take_bytes(in, value.data(), count * sizeof(Item));
        } else {
            value.clear();
            while (count-- > 0) {
                if (!take(in, value.emplace_back())) return false;
            }
            return true;
        }
    } else if constexpr (is_a<T, std::optional>) {
        value.reset();
        bool present = false;
        return take(in, present) && (!present || take(in, value.emplace()));
    } else if constexpr (is_a<T, std::variant>) {
        std::uint8_t index = 0;
        return take(in, index) && [&]<std::size_t... I>(std::index_sequence<I...>) {
            return ((index == I && take(in, value.template emplace<I>())) || ...);
        }(std::make_index_sequence<std::variant_size_v<T>>());
    } else {
        bool whole = true;
        boost::pfr::for_each_field(value, [&](auto& field) { whole = whole && take(in, field); });
        return whole;
    }
}

}  // namespace detail

template <class T>
void append(std::string& out, const T& value) {
    detail::put(out, value);
}

template <class T>
std::string encode(const T& value) {
    std::string out;
    append(out, value);
    return out;
}

/// Decodes a T from the front of `in` and moves past it. Safe on any bytes, but an enum may hold an unnamed value.
template <class T>
std::optional<T> take(std::string_view& in) {
    T value{};
    if (!detail::take(in, value)) return std::nullopt;
    return value;
}

/// As take(), where nothing may be left over.
template <class T>
std::optional<T> decode(std::string_view in) {
    auto value = take<T>(in);
    if (!in.empty()) return std::nullopt;
    return value;
}

}  // namespace baton::codec
