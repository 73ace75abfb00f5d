/* What vector types have no operator for. Vectors come by address, with the bytes of one lane and of all, so that one
   function serves every shape. Once it is inlined, one instruction is left. */

#define LW_ON_VECTORS __attribute__((__always_inline__))
#if defined __has_builtin && defined __x86_64__
#define LW_HAS(name) __has_builtin(name)
#else
#define LW_HAS(name) 0
#endif
#define LW_SHAPE(bytes) __attribute__((__vector_size__(bytes), __aligned__(1), __may_alias__))
typedef char LW_c16 LW_SHAPE(16), LW_c32 LW_SHAPE(32);
typedef int LW_i16 LW_SHAPE(16), LW_i32 LW_SHAPE(32), LW_i64 LW_SHAPE(64);
typedef float LW_f16 LW_SHAPE(16), LW_f32 LW_SHAPE(32), LW_f64 LW_SHAPE(64);
typedef float LW_aligned16 __attribute__((__vector_size__(16))), LW_aligned32 __attribute__((__vector_size__(32)));
typedef double LW_d16 LW_SHAPE(16), LW_d32 LW_SHAPE(32), LW_d64 LW_SHAPE(64);
#define LW_CASE(shape, test, value) \
    if (LW_bytes == (long)sizeof(shape) && (test)) { shape LW_x = *(shape *)LW_v; *(shape *)LW_v = (value); LW_bytes = 0; }
#define LW_SIGNS(width, shape) __builtin_ia32_cmpd##width##_mask(*(const shape *)LW_mask, *(const shape *)LW_mask ^ *(const shape *)LW_mask, 1, 0xffffu >> (16 - sizeof(shape) / 4))

/* Whether a mask, whose lanes are 0 or -1, has any set. */
LW_ON_VECTORS
LW_HELPER int LW_any(const void *LW_mask, long LW_bytes) {
    int LW_found = 0;
#if defined __AVX512F__ && LW_HAS(__builtin_ia32_cmpd512_mask)
    if (LW_bytes == 64) return __builtin_ia32_cmpd512_mask(*(const LW_i64 *)LW_mask, *(const LW_i64 *)LW_mask ^ *(const LW_i64 *)LW_mask, 4, 0xffff) != 0;
#endif
#if defined __AVX2__ && LW_HAS(__builtin_ia32_pmovmskb256)
    if (LW_bytes == 32) return __builtin_ia32_pmovmskb256(*(const LW_c32 *)LW_mask) != 0;
#endif
#if defined __SSE2__ && LW_HAS(__builtin_ia32_pmovmskb128)
    if (LW_bytes == 16) return __builtin_ia32_pmovmskb128(*(const LW_c16 *)LW_mask) != 0;
#endif
    while (LW_bytes > 0) LW_found |= ((const char *)LW_mask)[LW_bytes -= 2];
    return LW_found != 0;
}

/* Memory outside the mask is not touched, and need not exist. */
LW_ON_VECTORS
LW_HELPER void LW_load_where(const void *LW_from, void *LW_v, const void *LW_mask, long LW_size, long LW_bytes) {
#if defined __AVX512F__ && LW_HAS(__builtin_ia32_loadups512_mask)
    LW_CASE(LW_f64, LW_size >= 4, __builtin_ia32_loadups512_mask((const float *)LW_from, LW_x, LW_SIGNS(512, LW_i64)))
#endif
#if defined __AVX__ && LW_HAS(__builtin_ia32_maskloadps256)
    LW_CASE(LW_f32, LW_size >= 4, ((void)LW_x, __builtin_ia32_maskloadps256((const LW_aligned32 *)LW_from, *(const LW_i32 *)LW_mask)))
    LW_CASE(LW_f16, LW_size >= 4, ((void)LW_x, __builtin_ia32_maskloadps((const LW_aligned16 *)LW_from, *(const LW_i16 *)LW_mask)))
#endif
    while ((LW_bytes -= LW_size) >= 0)
        if (((const char *)LW_mask)[LW_bytes])
            __builtin_memcpy((char *)LW_v + LW_bytes, (const char *)LW_from + LW_bytes, (unsigned long)LW_size);
}

LW_ON_VECTORS
LW_HELPER void LW_store_where(void *LW_to, const void *LW_v, const void *LW_mask, long LW_size, long LW_bytes) {
#if defined __AVX512F__ && LW_HAS(__builtin_ia32_storeups512_mask)
    if (LW_size >= 4 && LW_bytes == 64)
        __builtin_ia32_storeups512_mask((float *)LW_to, *(const LW_f64 *)LW_v, LW_SIGNS(512, LW_i64)), LW_bytes = 0;
#endif
#if defined __AVX512VL__ && LW_HAS(__builtin_ia32_storeups256_mask) && !defined __clang__
    if (LW_size >= 4 && LW_bytes == 32)
        __builtin_ia32_storeups256_mask((float *)LW_to, *(const LW_f32 *)LW_v, LW_SIGNS(256, LW_i32)), LW_bytes = 0;
#endif
#if defined __AVX__ && LW_HAS(__builtin_ia32_maskstoreps256)
    if (LW_size >= 4 && LW_bytes == 32)
        __builtin_ia32_maskstoreps256((LW_aligned32 *)LW_to, *(const LW_i32 *)LW_mask, *(const LW_f32 *)LW_v), LW_bytes = 0;
    if (LW_size >= 4 && LW_bytes == 16)
        __builtin_ia32_maskstoreps((LW_aligned16 *)LW_to, *(const LW_i16 *)LW_mask, *(const LW_f16 *)LW_v), LW_bytes = 0;
#endif
    while ((LW_bytes -= LW_size) >= 0)
        if (((const char *)LW_mask)[LW_bytes])
            __builtin_memcpy((char *)LW_to + LW_bytes, (const char *)LW_v + LW_bytes, (unsigned long)LW_size);
}

#define LW_CALL_EACH(for_float, for_double) \
    for (; LW_bytes > 0; LW_bytes -= LW_size) { \
        typedef float LW_single __attribute__((__may_alias__)); \
        typedef double LW_twice __attribute__((__may_alias__)); \
        void *LW_x = (char *)LW_v + LW_bytes - LW_size; \
        if (LW_size == 4) *(LW_single *)LW_x = for_float(*(LW_single *)LW_x); \
        else *(LW_twice *)LW_x = for_double(*(LW_twice *)LW_x); \
    }

LW_ON_VECTORS
LW_HELPER void LW_sqrt_of_each(void *LW_v, long LW_size, long LW_bytes) {
#if LW_HAS(__builtin_elementwise_sqrt)
    LW_CASE(LW_f64, LW_size == 4, __builtin_elementwise_sqrt(LW_x))
    LW_CASE(LW_d64, LW_size == 8, __builtin_elementwise_sqrt(LW_x))
    LW_CASE(LW_f32, LW_size == 4, __builtin_elementwise_sqrt(LW_x))
    LW_CASE(LW_d32, LW_size == 8, __builtin_elementwise_sqrt(LW_x))
#endif
#if defined __AVX512F__ && LW_HAS(__builtin_ia32_sqrtps512_mask) && !defined __clang__
    LW_CASE(LW_f64, LW_size == 4, __builtin_ia32_sqrtps512_mask(LW_x, LW_x, -1, 4))
    LW_CASE(LW_d64, LW_size == 8, __builtin_ia32_sqrtpd512_mask(LW_x, LW_x, (char)-1, 4))
#endif
#if defined __AVX__ && LW_HAS(__builtin_ia32_sqrtps256)
    LW_CASE(LW_f32, LW_size == 4, __builtin_ia32_sqrtps256(LW_x))
    LW_CASE(LW_d32, LW_size == 8, __builtin_ia32_sqrtpd256(LW_x))
#endif
#if defined __SSE2__ && LW_HAS(__builtin_ia32_sqrtps)
    LW_CASE(LW_f16, LW_size == 4, __builtin_ia32_sqrtps(LW_x))
    LW_CASE(LW_d16, LW_size == 8, __builtin_ia32_sqrtpd(LW_x))
#endif
    LW_CALL_EACH(__builtin_sqrtf, __builtin_sqrt)
}

LW_ON_VECTORS
LW_HELPER void LW_floor_of_each(void *LW_v, long LW_size, long LW_bytes) {
#if defined __AVX512F__ && LW_HAS(__builtin_ia32_rndscaleps_mask)
    LW_CASE(LW_f64, LW_size == 4, __builtin_ia32_rndscaleps_mask(LW_x, 9, LW_x, (short)-1, 4))
    LW_CASE(LW_d64, LW_size == 8, __builtin_ia32_rndscalepd_mask(LW_x, 9, LW_x, (char)-1, 4))
#endif
#if defined __AVX__ && LW_HAS(__builtin_ia32_roundps256)
    LW_CASE(LW_f32, LW_size == 4, __builtin_ia32_roundps256(LW_x, 9))
    LW_CASE(LW_d32, LW_size == 8, __builtin_ia32_roundpd256(LW_x, 9))
#endif
    LW_CALL_EACH(__builtin_floorf, __builtin_floor)
}

/* gcc makes a comparison and a blend of x < y ? x : y. These tell whether they had one instruction for it. */
#if defined __AVX512F__ && LW_HAS(__builtin_ia32_minps512_mask) && !defined __clang__
#define LW_EXTREME_512(op) \
    LW_CASE(LW_f64, LW_real && LW_size == 4, __builtin_ia32_##op##ps512_mask(LW_x, *(const LW_f64 *)LW_w, LW_x, -1, 4)) \
    LW_CASE(LW_d64, LW_real && LW_size == 8, __builtin_ia32_##op##pd512_mask(LW_x, *(const LW_d64 *)LW_w, LW_x, (char)-1, 4)) \
    LW_CASE(LW_i64, !LW_real, __builtin_ia32_p##op##sd512_mask(LW_x, *(const LW_i64 *)LW_w, LW_x, 0xffff))
#else
#define LW_EXTREME_512(op) (void)LW_v, (void)LW_w, (void)LW_size, (void)LW_real;
#endif

#if defined __AVX2__ && LW_HAS(__builtin_ia32_minps256) && !defined __clang__
#define LW_EXTREME_256(op) \
    LW_CASE(LW_f32, LW_real && LW_size == 4, __builtin_ia32_##op##ps256(LW_x, *(const LW_f32 *)LW_w)) \
    LW_CASE(LW_d32, LW_real && LW_size == 8, __builtin_ia32_##op##pd256(LW_x, *(const LW_d32 *)LW_w)) \
    LW_CASE(LW_i32, !LW_real, __builtin_ia32_p##op##sd256(LW_x, *(const LW_i32 *)LW_w))
#else
#define LW_EXTREME_256(op)
#endif

LW_ON_VECTORS
LW_HELPER int LW_least_of_each(void *LW_v, const void *LW_w, long LW_size, long LW_bytes, int LW_real) {
    LW_EXTREME_512(min) LW_EXTREME_256(min) return !LW_bytes;
}

LW_ON_VECTORS
LW_HELPER int LW_greatest_of_each(void *LW_v, const void *LW_w, long LW_size, long LW_bytes, int LW_real) {
    LW_EXTREME_512(max) LW_EXTREME_256(max) return !LW_bytes;
}

/* The first address if the mask is -1, and the second if it is 0. Data decides, so a branch would be guessed wrongly. */
LW_HELPER void *LW_either(long LW_mask, const void *LW_real, const void *LW_spare) {
    return (void *)((unsigned long)LW_spare ^ (((unsigned long)LW_real ^ (unsigned long)LW_spare) & (unsigned long)LW_mask));
}

/* Lanes whose elements lie a few elements apart, as members of structures do, by moves of whole lines.
   LW_gap is the bytes between them. Without a mask all lanes count, and a load needs none either, since each line lies
   between the first element and the last. It tells whether it could. */
LW_ON_VECTORS
LW_HELPER int LW_interleaved(const void *LW_first, long LW_gap, void *LW_v, const void *LW_mask, int LW_size,
                             int LW_stores) {
#if defined __AVX512F__ && defined __OPTIMIZE__ && LW_HAS(__builtin_ia32_loadups512_mask) && !defined __clang__
    const LW_i64 LW_word = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    int LW_line, LW_step = (int)LW_gap / 4, LW_words = LW_size / 4, LW_lines = LW_step / LW_words;
    if (!__builtin_constant_p(LW_gap) || LW_gap <= 0 || LW_gap > 8 * LW_size || LW_gap % LW_size) return 0;
#pragma GCC unroll 8
    for (LW_line = 0; LW_line < LW_lines; LW_line++) {
        /* The last line ends with the last element, or loads for the next lanes would wait for its store. */
        int LW_from = 16 * LW_line - (LW_line == LW_lines - 1 ? LW_step - LW_words : 0);
        float *LW_start = (float *)((unsigned long)LW_first + 4ul * (unsigned)LW_from);
        LW_i64 LW_place = LW_word + LW_from, LW_owner = LW_place / LW_step * LW_words + LW_place % LW_step;
        LW_i64 LW_home = LW_word / LW_words * LW_step + LW_word % LW_words - LW_from, LW_here = LW_home >> 4 == 0;
        LW_i64 LW_used = LW_place % LW_step < LW_words, LW_part = *(LW_i64 *)LW_v;
        if (LW_mask) LW_used &= __builtin_shuffle(*(const LW_i64 *)LW_mask, LW_owner);
        if (LW_stores) {
            LW_part = __builtin_shuffle(LW_part, LW_owner);
            LW_store_where(LW_start, &LW_part, &LW_used, 4, 64);
        } else {
            if (LW_mask) LW_load_where(LW_start, &LW_part, &LW_used, 4, 64);
            else LW_part = *(const LW_i64 *)LW_start;
            *(LW_i64 *)LW_v = __builtin_shuffle(*(LW_i64 *)LW_v, LW_part, (LW_here & (LW_home | 16) & 31) | (~LW_here & LW_word));
        }
    }
    return 1;
#else
    return (void)LW_first, (void)LW_gap, (void)LW_v, (void)LW_mask, (void)LW_size, (void)LW_stores, 0;
#endif
}

/* Each word holds two signed 16-bit numbers. */
LW_HELPER unsigned LW_pair_products(unsigned LW_a, unsigned LW_b) {
    return (unsigned)((short)LW_a * (short)LW_b) + (unsigned)((short)(LW_a >> 16) * (short)(LW_b >> 16));
}

LW_ON_VECTORS
LW_HELPER void LW_pair_products_of_each(void *LW_v, const void *LW_w, long LW_size, long LW_bytes) {
    typedef unsigned LW_word __attribute__((__may_alias__));
#if defined __AVX512BW__ && LW_HAS(__builtin_ia32_pmaddwd512_mask)
    typedef short LW_s64 __attribute__((__vector_size__(64)));
    LW_CASE(LW_i64, 1, __builtin_ia32_pmaddwd512_mask((LW_s64)LW_x, (LW_s64)*(const LW_i64 *)LW_w, LW_x, 0xffff))
#elif defined __AVX512BW__ && LW_HAS(__builtin_ia32_pmaddwd512)
    typedef short LW_s64 __attribute__((__vector_size__(64)));
    LW_CASE(LW_i64, 1, __builtin_ia32_pmaddwd512((LW_s64)LW_x, (LW_s64)*(const LW_i64 *)LW_w))
#endif
#if defined __AVX2__ && LW_HAS(__builtin_ia32_pmaddwd256)
    typedef short LW_s32 __attribute__((__vector_size__(32)));
    LW_CASE(LW_i32, 1, __builtin_ia32_pmaddwd256((LW_s32)LW_x, (LW_s32)*(const LW_i32 *)LW_w))
#endif
#if defined __SSE2__ && LW_HAS(__builtin_ia32_pmaddwd128)
    typedef short LW_s16 __attribute__((__vector_size__(16)));
    LW_CASE(LW_i16, 1, __builtin_ia32_pmaddwd128((LW_s16)LW_x, (LW_s16)*(const LW_i16 *)LW_w))
#endif
    while ((LW_bytes -= LW_size) >= 0) {
        LW_word *LW_x = (LW_word *)LW_v + LW_bytes / LW_size;
        *LW_x = LW_pair_products(*LW_x, ((const LW_word *)LW_w)[LW_bytes / LW_size]);
    }
}
