"""A small Acclaim skeleton and motion, whose joint positions can be calculated by hand."""


def bone(name, direction, length, axis="0 0 0", dof=""):
    return f"begin\nname {name}\ndirection {direction}\nlength {length}\naxis {axis} XYZ\n{dof}\nend\n"


# In centimetres. The left thigh's local axes are rotated by 90 degrees about Z.
ASF = (
    "# made for this test\n:version 1.10\n:units\nlength 2.54\nangle deg\n:root\norder TX TY TZ RX RY RZ\naxis XYZ\n"
    "position 0 0 0\norientation 0 0 0\n:bonedata\n"
    + bone("lhipjoint", "1 0 0", 10)
    + bone("rhipjoint", "-1 0 0", 10)
    + bone("lfemur", "0 -1 0", 40, "0 0 90", "dof rx ry\nlimits (-160 20)\n(-70 70)")
    + bone("rfemur", "0 -1 0", 40)
    + bone("ltibia", "0 -1 0", 42, dof="dof rx")
    + bone("back", "0 1 0", 50)
    + bone("lclavicle", "1 0 0", 20)
    + bone("rclavicle", "-1 0 0", 20)
    + bone("lhumerus", "1 0 0", 30)
    + bone("rhumerus", "-1 0 0", 30)
    + bone("lfoot", "0 0 1", 18)
    + ":hierarchy\nbegin\nroot lhipjoint rhipjoint back\nlhipjoint lfemur\nrhipjoint rfemur\nlfemur ltibia\n"
    "ltibia lfoot\nback lclavicle rclavicle\nlclavicle lhumerus\nrclavicle rhumerus\nend\n"
)
AMC = (
    "#!OML:ASF 07.ASF\n:FULLY-SPECIFIED\n:DEGREES\n"
    "1\nroot 0 90 100 0 0 0\nlfemur 0 90\nltibia 90\n"
    "2\nroot 0 90 100 90 90 0\nlfemur 0 0\nltibia 0\n"
)
