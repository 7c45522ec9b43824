use ephemeron::{Rebrand, prelude::*};

struct Honest(u32);
impl Rebrand<'_> for Honest { type At = Self; }

struct Liar(u32);
impl Rebrand<'_> for Liar { type At = String; }

fn rooted<'gc>(mc: &Mutation<'gc>, honest: Gc<'gc, Honest>, liar: Gc<'gc, Liar>) {
    mc.root(honest);
    mc.root(liar); //~ E0271
}

fn erased<'gc>(honest: Gc<'gc, Honest>, liar: Gc<'gc, Liar>) {
    Gc::erase(honest);
    Gc::erase(liar); //~ E0271
}

fn cast_to_a_liar<'gc>(mc: &Mutation<'gc>, any: AnyGc<'gc>) {
    any.downcast::<Honest>(mc);
    any.downcast::<Liar>(mc); //~ E0271
}

fn cast_to_a_static_pointer<'gc>(mc: &Mutation<'gc>, any: AnyGc<'gc>) {
    any.downcast::<Gc<'gc, u8>>(mc);
    any.downcast::<Gc<'static, u8>>(mc); //~ E0521
}

fn cast_to_a_static_pointer_posing_as_data<'gc>(mc: &Mutation<'gc>, any: AnyGc<'gc>) {
    any.downcast::<(Gc<'gc, u8>, Gc<'gc, u8>)>(mc);
    any.downcast::<(Gc<'gc, u8>, Gc<'static, u8>)>(mc); //~ ERROR: lifetime
}

fn unsized_to_another_type<'gc>(number: Gc<'gc, Box<u32>>) {
    ephemeron::unsize!(number => dyn std::fmt::Debug);
    ephemeron::unsize!(number => u32); //~ E0308
}
