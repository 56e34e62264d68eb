// Views and operators only describe memory, so these tests give them the host's.
#include <kronkit/operators.hpp>
#include <kronkit/views.hpp>
#include <tests/support/testing.hpp>

#include <cuda/std/complex>

#include <complex>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace kronkit::test {
namespace {

template <class View>
std::string layout_of(const View& view) {
  layout found;
  for (std::size_t i = 0; i < View::rank(); ++i) {
    found.extents.push_back(view.extent(i));
    found.strides.push_back(view.stride(i));
  }
  const std::string text = found.describe();
  return text.substr(0, text.find(" offset"));
}

class Views : public testing::Test {
 protected:
  float value = 0;
  float* p = &value;
};
using Operators = Views;

TEST_F(Views, HaveTheirLayouts) {
  EXPECT_EQ(layout_of(row_major(p, 5U)), "5 strides 1");
  EXPECT_EQ(layout_of(col_major(p, 5)), "5 strides 1");
  EXPECT_EQ(layout_of(row_major(p, 2, std::size_t{3}, short{4}, 5L)), "2x3x4x5 strides 60,20,5,1");
  EXPECT_EQ(layout_of(row_major(p, 2, 3, 4, ld{7})), "2x3x4 strides 21,7,1");
  EXPECT_EQ(layout_of(col_major(p, 3, 4)), "3x4 strides 1,3");
  EXPECT_EQ(layout_of(col_major(p, 2, 3, 4)), "2x3x4 strides 12,1,3");
  EXPECT_EQ(layout_of(col_major(p, 2, 3, 4, ld{5})), "2x3x4 strides 20,1,5");
  EXPECT_EQ(layout_of(strided(p, {2, 3U}, {std::size_t{2}, 9})), "2x3 strides 2,9");
  EXPECT_EQ(layout_of(matrices<6>(p, 2, 5)), "2x5x6x6 strides 180,36,6,1");
  EXPECT_EQ(layout_of(interleaved<3>(p, 5)), "5x3x3 strides 1,15,5");
  EXPECT_EQ(layout_of(interleaved<3>(p, 2, 5)), "2x5x3x3 strides 45,1,15,5");
  static_assert(decltype(interleaved<3>(p, 5))::static_extent(2) == 3);
}

TEST_F(Views, TransposeTheirLastTwoIndices) {
  EXPECT_EQ(layout_of(transposed(row_major(p, 2, 3, 4))), "2x4x3 strides 12,1,4");
  EXPECT_EQ(layout_of(transposed(row_major(p, 5))), "5 strides 1");
  const cuda::std::mdspan<float, cuda::std::extents<int, 2, 3>, cuda::std::layout_left> fixed(p);
  EXPECT_EQ(layout_of(transposed(fixed)), "3x2 strides 2,1");
  static_assert(decltype(transposed(fixed))::static_extent(0) == 3);
}

TEST_F(Views, RepeatAlongAStrideOfZero) {
  const auto repeated = strided(p, {2, 3, 4}, {0, 0, 1});
  EXPECT_EQ(layout_of(repeated), "2x3x4 strides 0,0,1");
  EXPECT_EQ(layout_of(adjoint(repeated)), "2x4x3 strides 0,1,0");
  EXPECT_EQ(&repeated(1, 2, 0), p);

  const auto transposed_with = [&](auto extents) {
    const auto mapping = detail::strided_mapping(extents, cuda::std::array<int, 2>{5, 0});
    return layout_of(transposed(cuda::std::mdspan(p, mapping)));
  };
  EXPECT_EQ(transposed_with(cuda::std::extents<int, 2, 3>()), "3x2 strides 0,5");
  EXPECT_EQ(transposed_with(cuda::std::extents<int, 2, cuda::std::dynamic_extent>(3)), "3x2 strides 0,5");
}

TEST_F(Views, MayBeEmptyAndNull) {
  const float* null = nullptr;
  EXPECT_TRUE(transposed(row_major(null, 3, 0)).empty());
  EXPECT_TRUE(col_major(null, 2, 0, 3).empty());
  EXPECT_TRUE(row_major(null, 3, 0, ld{0}).empty());
  EXPECT_TRUE(strided(null, {0, 3}, {0, 0}).empty());
  EXPECT_TRUE(interleaved<2>(null, 0).empty());
}

TEST_F(Views, TakeAFancyPointer) {
  struct device_ptr {
    float* raw;
    [[nodiscard]] float* get() const { return raw; }
  };
  EXPECT_EQ(col_major(device_ptr{p}, 2, 2).data_handle(), p);
}

TEST_F(Views, RefuseImpossibleSizes) {
  EXPECT_REFUSED(row_major(p, 3, -1), "row_major", "-1");
  EXPECT_REFUSED(row_major(p, SIZE_MAX), "row_major", "overflows");
  EXPECT_REFUSED(col_major(p, index_t{1} << 32, index_t{1} << 32), "col_major", "overflows");
  EXPECT_REFUSED(row_major(p, 3, 4, ld{3}), "leading dimension 3", "4");
  EXPECT_REFUSED(col_major(p, 3, 4, ld{2}), "leading dimension 2", "3");
  EXPECT_REFUSED(row_major(p, 4, 4, ld{index_t{1} << 62}), "overflows");
  EXPECT_REFUSED(strided(p, {2, 2}, {2, -1}), "strided", "stride -1");
  EXPECT_REFUSED(matrices<4>(p, index_t{1} << 60), "matrices", "overflows");
}

TEST_F(Views, ReachTheirLimits) {
  EXPECT_EQ(row_major(p, INT64_MAX - 1).extent(0), INT64_MAX - 1);
  EXPECT_REFUSED(row_major(p, INT64_MAX), "overflows");
  EXPECT_EQ(layout_of(row_major(p, 3, 4, ld{4})), "3x4 strides 4,1");
  EXPECT_EQ(layout_of(col_major(p, 3, 4, ld{3})), "3x4 strides 1,3");
}

template <class T>
class Conjugation : public testing::Test {};
using spellings = testing::Types<float2, double2, std::complex<float>, cuda::std::complex<double>>;
TYPED_TEST_SUITE(Conjugation, spellings, by_type_name);

TYPED_TEST(Conjugation, NegatesImaginaryPartsAndUndoesItself) {
  TypeParam values[] = {make_value<TypeParam>(1, 2), make_value<TypeParam>(3, 4)};
  const auto row = row_major(&values[0], 1, 2);
  EXPECT_EQ(to_reference(adjoint(row)(1, 0)).re, 3);
  EXPECT_EQ(to_reference(adjoint(row)(1, 0)).im, -4);
  EXPECT_EQ(to_reference(conjugated(conjugated(row))(0, 1)).im, 4);
}

TEST_F(Views, OfRealNumbersAreTheirOwnConjugates) {
  static_assert(std::is_same_v<decltype(conjugated(row_major(p, 2))), decltype(row_major(p, 2))>);
  EXPECT_EQ(conjugated(row_major(p, 1)).data_handle(), p);
}

TEST_F(Operators, KnowTheirSize) {
  const auto K = kronecker(row_major(p, 2, 3), kronecker(identity<float>(5), row_major(p, 9, 7, 1)), row_major(p, 11));
  EXPECT_EQ(K.rows(), 2 * 5 * 7 * 11);
  EXPECT_EQ(K.cols(), 3 * 5);
  EXPECT_EQ(adjoint(K).rows(), K.cols());
  EXPECT_EQ(kronecker_sum(row_major(p, 2, 2), diagonal(row_major(p, 9, 3))).cols(), 6);
  EXPECT_EQ(kronecker(identity<float>(index_t{1} << 40), row_major(p, 2, 2)).rows(), index_t{1} << 41);
}

TEST_F(Operators, AreComplexIfAnyFactorIs) {
  std::complex<float> z;
  const auto K = kronecker(row_major(p, 1, 1), row_major(&z, 1, 1));
  static_assert(std::is_same_v<decltype(K)::value_type, std::complex<float>>);
  EXPECT_EQ(K.rows(), 1);
}

TEST_F(Operators, HaveOneToSixtyFourFactors) {
  std::vector<factor<float>> list;
  EXPECT_REFUSED(kronecker(list), "kronecker", "0 factors");
  EXPECT_REFUSED(kronecker_sum(list), "kronecker_sum", "0 factors");
  list.resize(64, row_major(p, 1, 1));
  EXPECT_EQ(kronecker(list).rows(), 1);
  EXPECT_REFUSED(kronecker(kronecker(list), row_major(p, 1, 1)), "kronecker", "64");
  EXPECT_REFUSED(kronecker_sum(kronecker_sum(list), row_major(p, 1, 1)), "kronecker_sum", "64");
}

TEST_F(Operators, RefuseImpossibleSizes) {
  EXPECT_EQ(identity<float>(INT64_MAX - 1).rows(), INT64_MAX - 1);
  EXPECT_REFUSED(identity<float>(INT64_MAX), "identity", "overflows");
  EXPECT_EQ(kronecker(std::vector(62, row_major(p, 2, 2))).rows(), index_t{1} << 62);
  EXPECT_REFUSED(kronecker(std::vector(63, row_major(p, 2, 2))), "kronecker", "overflows", "factor 62");
  EXPECT_REFUSED(identity<float>(-1), "identity", "negative");
  EXPECT_REFUSED(kronecker_sum(row_major(p, 2, 2), row_major(p, 2, 3)), "kronecker_sum", "factor 1 (2 x 3)", "square");
}

}  // namespace
}  // namespace kronkit::test
