function [B, x, w] = gemver(A, u1, v1, u2, v2, a, b, y, z)
% A rank-two update, and two products with its result.
arguments
    A (:,:) double
    u1 (:,1) double
    v1 (:,1) double
    u2 (:,1) double
    v2 (:,1) double
    a (1,1) double
    b (1,1) double
    y (:,1) double
    z (:,1) double
end
B = A + u1 * v1' + u2 * v2';
x = b * (B' * y) + z;
w = a * (B * x);
end
