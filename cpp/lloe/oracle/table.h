#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <typeinfo>

#include "lloe/support/types.h"

namespace lloe {

// A borrowed two-dimensional array of any number type and layout, so that no input is copied.
class Table {
 public:
  template <class T, bool Swapped>
  static Table of(const void* data, Index rows, Index columns, Index row_bytes,
                  Index column_bytes) {
    Table table;
    table.data_ = static_cast<const std::byte*>(data);
    table.rows_ = rows;
    table.columns_ = columns;
    table.row_bytes_ = row_bytes;
    table.column_bytes_ = column_bytes;
    const auto offsets = reinterpret_cast<std::uintptr_t>(data) | static_cast<size_t>(row_bytes);
    if (!Swapped && column_bytes == sizeof(T) && offsets % alignof(T) == 0)
      table.plain_type_ = &typeid(T);
    table.read_ = [](const std::byte* at, Index stride, Index count, double* out) {
      for (Index j = 0; j < count; ++j) {
        std::array<std::byte, sizeof(T)> bytes;
        std::memcpy(bytes.data(), at + j * stride, sizeof(T));
        if constexpr (Swapped) std::ranges::reverse(bytes);
        T value;
        std::memcpy(static_cast<void*>(&value), bytes.data(), sizeof(T));
        out[j] = static_cast<double>(value);
      }
    };
    return table;
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index columns() const { return columns_; }

  void read(Index row, Index column, Index count, double* out) const {
    read_(data_ + row * row_bytes_ + column * column_bytes_, column_bytes_, count, out);
  }

  // Whether each row is an ordinary array of T, which `row` can point to.
  template <class T>
  [[nodiscard]] bool has_rows_of() const {
    return plain_type_ != nullptr && *plain_type_ == typeid(T);
  }
  template <class T>
  [[nodiscard]] const T* row(Index i) const {
    return reinterpret_cast<const T*>(data_ + i * row_bytes_);
  }

 private:
  const std::byte* data_ = nullptr;
  Index rows_ = 0, columns_ = 0, row_bytes_ = 0, column_bytes_ = 0;
  const std::type_info* plain_type_ = nullptr;
  void (*read_)(const std::byte*, Index, Index, double*) = nullptr;
};

// A borrowed matrix in compressed sparse rows, with each row's columns ascending.
struct SparseRows {
  std::span<const std::int64_t> offsets;
  Items columns;
  std::span<const double> values;

  [[nodiscard]] Index rows() const { return std::ssize(offsets) - 1; }
  void validate() const { require_offsets(offsets, columns.size(), values.size()); }
};

}  // namespace lloe
